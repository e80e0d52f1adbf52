{# Incremental models in DuckDB's SQL. #}

{% macro duckdb__get_incremental_default_sql(arg_dict) -%}
  {{ return(get_incremental_delete_insert_sql(arg_dict)) }}
{%- endmacro %}

{% macro duckdb__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) -%}
  {%- if unique_key is string and unique_key -%}
    {#- In a subquery, a column that the new rows lack would be taken from the table, and match every row. -#}
with pintail_keys as (select ({{ unique_key }}) from {{ source }})
delete from {{ target }}
where {{ pintail_all_of(['(' ~ unique_key ~ ') in (from pintail_keys)'] + pintail_listed(incremental_predicates)) }};
{% elif unique_key -%}
    {%- set is_same = pintail_same_key(unique_key, 'DBT_INTERNAL_SOURCE', 'DBT_INCREMENTAL_TARGET') -%}
delete from {{ target }} as DBT_INCREMENTAL_TARGET
where {{ pintail_all_of(['exists (from ' ~ source ~ ' as DBT_INTERNAL_SOURCE where ' ~ is_same ~ ')'] + pintail_listed(incremental_predicates)) }};
{% endif -%}
{{ get_insert_into_sql(target, source, dest_columns) }}
{%- endmacro %}

{% macro duckdb__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) -%}
  {%- do pintail_check_merge_config() -%}
  {%- set arriving = adapter.get_columns_in_relation(source) | map(attribute='name') | map('lower') | list -%}
  {%- set shared = [] -%}
  {%- for column in dest_columns if column.name | lower in arriving %}{% do shared.append(column) %}{% endfor -%}
  {%- set update = {
    'include': config.get('merge_update_columns'),
    'exclude': config.get('merge_exclude_columns'),
    'set_expressions': config.get('merge_update_set_expressions'),
  } -%}
  {%- set clauses = config.get('merge_clauses') or {} -%}
  {%- for name in ['update_columns', 'exclude_columns', 'update_set_expressions', 'update_condition', 'insert_condition'] if clauses and config.get('merge_' ~ name) -%}
    {{ exceptions.raise_compiler_error('`merge_' ~ name ~ '` cannot stand beside `merge_clauses`; say it in a clause') }}
  {%- endfor -%}
  {%- set matched = clauses.get('when_matched', [
    {'action': 'update', 'mode': 'explicit', 'update': update, 'condition': config.get('merge_update_condition')}
  ]) -%}
  {%- set unmatched = clauses.get('when_not_matched', [{'action': 'insert', 'condition': config.get('merge_insert_condition')}]) -%}
  {%- set key = pintail_listed(config.get('merge_on_using_columns') or unique_key) -%}
  {%- set is_same = pintail_same_key(key, 'DBT_INTERNAL_SOURCE', 'DBT_INTERNAL_DEST') if key else 'false' -%}
merge into {{ target }} as DBT_INTERNAL_DEST
using {{ source }} as DBT_INTERNAL_SOURCE
on {{ pintail_all_of([is_same] + pintail_listed(incremental_predicates)) }}
  {%- for clause in matched %}
when matched {{ pintail_merge_clause(clause, shared) }}
  {%- endfor %}
  {#- A sample says nothing of the rows that it lacks. -#}
  {%- for clause in unmatched if not (flags.SAMPLE and (clause.by or '') | lower == 'source') %}
when not matched {{ 'by ' ~ clause.by if clause.by }} {{ pintail_merge_clause(clause, shared) }}
  {%- endfor %}
  {%- if config.get('merge_returning_columns') %}
returning {{ pintail_listed(config.get('merge_returning_columns')) | join(', ') }}
  {%- endif %}
{%- endmacro %}

{# Names a setting of the wrong shape, which would otherwise fail somewhere in the statement. #}
{% macro pintail_check_merge_config() -%}
  {%- set shapes = {
    'SQL text': ['update_condition', 'insert_condition'],
    'a list of columns': ['update_columns', 'exclude_columns', 'on_using_columns', 'returning_columns'],
    'a mapping': ['update_set_expressions', 'clauses'],
  } -%}
  {%- for shape, names in shapes.items() -%}
    {%- for name in names if config.get('merge_' ~ name) -%}
      {%- set value = config.get('merge_' ~ name) -%}
      {%- set is_list = value is sequence and value is not string and value is not mapping -%}
      {%- set fits = {
        'SQL text': value is string,
        'a list of columns': is_list and not value | reject('string') | list,
        'a mapping': value is mapping,
      } -%}
      {{ exceptions.raise_compiler_error('`merge_' ~ name ~ '` must be ' ~ shape ~ ', and is `' ~ value ~ '`') if not fits[shape] }}
    {%- endfor -%}
  {%- endfor -%}
  {%- for when, clauses in (config.get('merge_clauses') or {}).items() if when in ['when_matched', 'when_not_matched'] -%}
    {%- if clauses is not sequence or clauses | reject('mapping') | list -%}
      {{ exceptions.raise_compiler_error('`' ~ when ~ '` in `merge_clauses` must be a list of mappings, and is `' ~ clauses ~ '`') }}
    {%- endif -%}
  {%- endfor -%}
{%- endmacro %}

{# One entry of `merge_clauses`, from its condition on. `columns` are those that both sides have. #}
{% macro pintail_merge_clause(clause, columns) -%}
  {%- set action, mode = clause.action, clause.mode or 'by_name' -%}
  {%- if action not in ['update', 'insert', 'delete', 'do_nothing', 'error'] or mode not in ['by_name', 'by_position', 'star', 'explicit'] -%}
    {{ exceptions.raise_compiler_error('`merge_clauses` has an unknown action or mode in ' ~ clause) }}
  {%- endif -%}
  {{ 'and ' ~ pintail_all_of(pintail_listed(clause.condition)) ~ ' ' if clause.condition }}then {{ action | replace('_', ' ') }}
  {%- if action == 'error' -%}
    {{ " '" ~ adapter.escape_sql_string(clause.error_message) ~ "'" if clause.error_message }}
  {%- elif action in ['update', 'insert'] and mode in ['by_position', 'star'] -%}
    {{ ' by position' if mode == 'by_position' else ' set *' if action == 'update' else ' *' }}
  {%- elif action == 'insert' and mode == 'explicit' %} ({{ clause.insert.columns | join(', ') }}) values ({{ clause.insert['values'] | join(', ') }})
  {%- elif action == 'insert' %} ({{ columns | join(', ', attribute='quoted') }})
  values (DBT_INTERNAL_SOURCE.{{ columns | join(', DBT_INTERNAL_SOURCE.', attribute='quoted') }})
  {%- elif action == 'update' -%}
    {%- set chosen = clause.get('update') or {} -%}
    {%- set assignments = dict(clause.set_expressions or chosen.set_expressions or {}) -%}
    {%- set computed = assignments | map('trim', '"') | map('lower') | list -%}
    {%- if not clause.set_expressions -%}
      {%- for name in get_merge_update_columns(chosen.include, chosen.exclude, columns) if name.strip('"') | lower not in computed -%}
        {%- do assignments.update({name: 'DBT_INTERNAL_SOURCE.' ~ name}) -%}
      {%- endfor -%}
    {%- endif %} set {% for name, value in assignments.items() %}{{ name }} = {{ value }}{{ ', ' if not loop.last }}{% endfor -%}
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__pintail_alter_columns(target_relation, added, removed, retyped) -%}
  {#- DuckDB will not drop or retype a column under an index, even one dropped in this transaction. -#}
  {%- set sheds_indexes = (removed or retyped) and config.get('indexes') and adapter.catalog_rebuilds_indexes_on_alter(target_relation) -%}
  {%- do run_query('create or replace table ' ~ target_relation ~ ' as from ' ~ target_relation) if sheds_indexes -%}
  {%- do dbt.default__pintail_alter_columns(target_relation, added, removed, retyped) -%}
  {%- do create_indexes(target_relation) if sheds_indexes -%}
{%- endmacro %}

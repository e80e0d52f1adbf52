{# Snapshots. A strategy says which rows are the same, which have changed, and when. #}

{% macro get_snapshot_table_column_names() -%}
  {%- set names = {} -%}
  {%- for column, renamed in config.get('snapshot_meta_column_names').items() %}{% do names.update({column: renamed or column}) %}{% endfor -%}
  {{ return(names) }}
{%- endmacro %}

{# A history is carried on by these ids, so they must come out as dbt's do. #}
{% macro default__snapshot_hash_arguments(args) -%}
  md5({% for arg in args %}coalesce(cast({{ arg }} as varchar), ''){{ " || '|' || " if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro default__snapshot_get_time() -%} {{ current_timestamp() }}::timestamp {%- endmacro %}
{% macro default__snapshot_string_as_time(timestamp) -%} '{{ timestamp }}'::timestamp {%- endmacro %}
{% macro default__get_true_sql() -%} true {%- endmacro %}

{% macro pintail_strategy(updated_at, row_changed) -%}
  {%- set key, hard_deletes = config.get('unique_key'), adapter.get_hard_deletes_behavior(config) -%}
  {{ return({
    'unique_key': key,
    'updated_at': updated_at,
    'row_changed': row_changed,
    'scd_id': snapshot_hash_arguments(api.Relation.scd_args(key, updated_at)),
    'hard_deletes': hard_deletes,
    'invalidate_hard_deletes': hard_deletes == 'invalidate',
  }) }}
{%- endmacro %}

{% macro snapshot_timestamp_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) -%}
  {%- set updated_at, since = config.get('updated_at'), get_snapshot_table_column_names().dbt_valid_from -%}
  {{ return(pintail_strategy(updated_at, snapshotted_rel ~ '.' ~ since ~ ' < ' ~ current_rel ~ '.' ~ updated_at)) }}
{%- endmacro %}

{% macro snapshot_check_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) -%}
  {%- set differences = [] -%}
  {%- if target_exists -%}
    {%- set checked = config.get('check_cols') -%}
    {%- set query = 'select ' ~ ('*' if checked == 'all' else checked | join(', ')) ~ ' from (\n' ~ node.compiled_code ~ '\n)' -%}
    {%- set stored = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') | list -%}
    {%- for name in get_columns_in_query(query) -%}
      {%- set column = adapter.quote(name) -%}
      {%- set differs = snapshotted_rel ~ '.' ~ column ~ ' is distinct from ' ~ current_rel ~ '.' ~ column -%}
      {%- do differences.append(differs if name | lower in stored else 'true') -%}
    {%- endfor -%}
  {%- endif -%}
  {{ return(pintail_strategy(config.get('updated_at') or snapshot_get_time(), differences | join(' or '))) }}
{%- endmacro %}

{# What `dbt_valid_to` holds in a current row, with the type of the other times. #}
{% macro pintail_open_end(time) -%}
  coalesce(nullif({{ time }}, {{ time }}), {{ config.get('dbt_valid_to_current') or 'null' }})
{%- endmacro %}

{% macro default__build_snapshot_table(strategy, sql) -%}
  {%- set meta = get_snapshot_table_column_names() -%}
select *,
  {{ strategy.scd_id }} as {{ meta.dbt_scd_id }},
  {{ strategy.updated_at }} as {{ meta.dbt_updated_at }},
  {{ strategy.updated_at }} as {{ meta.dbt_valid_from }},
  {{ pintail_open_end(strategy.updated_at) }} as {{ meta.dbt_valid_to }}
  {{- ", 'False' as " ~ meta.dbt_is_deleted if strategy.hard_deletes == 'new_record' }}
from (
{{ sql }}
)
{%- endmacro %}

{# One pass over the source finds every row that is new, changed or gone; the other statements apply them. #}
{% macro pintail_update_snapshot(strategy, sql, history, columns) -%}
  {%- set meta, key, parts = get_snapshot_table_column_names(), pintail_listed(strategy.unique_key), [] -%}
  {%- for part in key %}{% do parts.append('dbt_unique_key_' ~ loop.index) %}{% endfor -%}
  {%- set key_columns %}{% for part in key %}, {{ part }} as {{ parts[loop.index0] }}{% endfor %}{% endset -%}
  {%- set open_end = config.get('dbt_valid_to_current') -%}
  {%- set is_current = '(history.' ~ meta.dbt_valid_to ~ ' is null' ~ (' or history.' ~ meta.dbt_valid_to ~ ' = ' ~ open_end if open_end) ~ ')' -%}
  {%- set records_deletes = strategy.hard_deletes == 'new_record' -%}
  {%- set was_deleted = 'snapshotted_data.' ~ meta.dbt_is_deleted ~ " is not distinct from 'True'" if records_deletes else 'false' -%}
  {%- set sees_deletes = records_deletes or strategy.hard_deletes == 'invalidate' or strategy.invalidate_hard_deletes -%}
  {#- Where the query has a column of this name itself, the history's own got a number as it was made. -#}
  {%- set updated_at = meta.dbt_updated_at ~ ('_1' if meta.dbt_updated_at | lower in columns | map(attribute='name') | map('lower') else '') -%}
  {%- set written -%}
    ({{ columns | join(', ', attribute='quoted') }}, {{ meta.dbt_scd_id }}, {{ updated_at }}, {{ meta.dbt_valid_from }},
    {{ meta.dbt_valid_to }}{{ ', ' ~ meta.dbt_is_deleted if records_deletes }})
  {%- endset -%}
create temporary table pintail_changes as
with source_data as (
  select *{{ key_columns }}, {{ strategy.updated_at }} as pintail_time, true as pintail_present from (
{{ sql }}
  )
), snapshotted_data as (
  select *{{ key_columns }}, true as pintail_known from {{ history }} as history where {{ is_current }}
)
select source_data.*, snapshotted_data.{{ meta.dbt_scd_id }} as pintail_replaces
from source_data {{ 'full' if sees_deletes else 'left' }} join snapshotted_data
  on {{ pintail_same_key(parts, 'source_data', 'snapshotted_data') }}
where case
  when pintail_known is null then true
  when pintail_present is null then not ({{ was_deleted }})
  else ({{ strategy.row_changed }}) or {{ was_deleted }}
end;
{% if records_deletes %}
insert into {{ history }} {{ written }}
select history.{{ columns | join(', history.', attribute='quoted') }},
  {{ snapshot_hash_arguments(['history.' ~ meta.dbt_scd_id, snapshot_get_time()]) }},
  {{ snapshot_get_time() }}, {{ snapshot_get_time() }}, history.{{ meta.dbt_valid_to }}, 'True'
from {{ history }} as history
where {{ is_current }}
  and history.{{ meta.dbt_scd_id }} in (select pintail_replaces from pintail_changes where pintail_present is null);
{% endif %}
{#- Apart, since the source's times may be of a type that does not mix with the clock's. #}
{% for presence, time in [('true', 'pintail_time')] + ([('null', snapshot_get_time())] if sees_deletes else []) -%}
update {{ history }} as history
set {{ meta.dbt_valid_to }} = {{ time }}
from pintail_changes
where history.{{ meta.dbt_scd_id }} = pintail_replaces and {{ is_current }} and pintail_present is {{ presence }};
{% endfor %}
insert into {{ history }} {{ written }}
select {{ columns | join(', ', attribute='quoted') }}, {{ strategy.scd_id }}, pintail_time, pintail_time,
  {{ pintail_open_end('pintail_time') }}{{ ", 'False'" if records_deletes }}
from pintail_changes
where pintail_present;
{%- endmacro %}

{# Parts from which projects and packages put together materializations of their own. #}

{% macro default__drop_table(relation) -%} drop table if exists {{ relation.render() }} cascade {%- endmacro %}
{% macro default__drop_view(relation) -%} drop view if exists {{ relation.render() }} cascade {%- endmacro %}

{% macro default__get_rename_table_sql(relation, new_name) -%} {{ get_rename_sql(relation, new_name) }} {%- endmacro %}
{% macro default__get_rename_view_sql(relation, new_name) -%} {{ get_rename_sql(relation, new_name) }} {%- endmacro %}

{% macro default__get_replace_table_sql(relation, sql) -%}
  {{ drop_table(relation) ~ ';' if not pintail_or_replace(relation) }}{{ get_create_table_as_sql(false, relation, sql) }}
{%- endmacro %}

{% macro default__get_replace_view_sql(relation, sql) -%}
  {{ drop_view(relation) ~ ';' if not pintail_or_replace(relation) }}{{ get_create_view_as_sql(relation, sql) }}
{%- endmacro %}

{% macro default__get_replace_sql(existing_relation, target_relation, sql) -%}
  {{ get_drop_sql(existing_relation) ~ ';' if existing_relation.type != target_relation.type or not pintail_or_replace(target_relation) }}
  {{ get_create_sql(target_relation, sql) }}
{%- endmacro %}

{% macro default__get_create_intermediate_sql(relation, sql) -%}
  {{ get_create_sql(make_intermediate_relation(relation), sql) }}
{%- endmacro %}

{% macro default__get_rename_intermediate_sql(relation) -%}
  {{ get_rename_sql(make_intermediate_relation(relation), relation.identifier) }}
{%- endmacro %}

{% macro default__get_drop_backup_sql(relation) -%}
  {{ get_drop_sql(make_backup_relation(relation, relation.type)) }}
{%- endmacro %}

{% macro default__get_create_backup_sql(relation) -%}
  {{ get_drop_backup_sql(relation) }};
  {{ get_rename_sql(relation, make_backup_relation(relation, relation.type).identifier) }}
{%- endmacro %}

{% macro default__handle_existing_table(full_refresh, old_relation) -%}
  {%- do adapter.drop_relation(old_relation) -%}
{%- endmacro %}

{% macro create_or_replace_view() -%} {{ return(adapter.run_materialization('view')) }} {%- endmacro %}

{% macro table_columns_and_constraints() -%} {{ default__get_table_columns_and_constraints() }} {%- endmacro %}
{% macro assert_columns_equivalent(sql) -%} {{ default__get_assert_columns_equivalent(sql) }} {%- endmacro %}

{% macro default__get_column_names() -%}
  {%- for column in model.columns.values() -%}
    {{ adapter.quote(column.name) if column.quote else column.name }}{{ ', ' if not loop.last }}
  {%- endfor -%}
{%- endmacro %}

{% macro default__get_select_subquery(sql) -%}
select {{ get_column_names() }} from (
{{ sql }}
) as model_subq
{%- endmacro %}

{% macro default__get_empty_schema_sql(columns) -%}
  select {% for column in columns.values() -%}
    cast(null as {{ column.data_type }}) as {{ adapter.quote(column.name) if column.quote else column.name }}{{ ', ' if not loop.last }}
  {%- endfor -%}
{%- endmacro %}

{% macro get_show_sql(compiled_code, sql_header, limit) -%}
{{ sql_header or '' }}
{{ get_limit_subquery_sql(compiled_code, limit) }}
{%- endmacro %}

{% macro default__create_columns(relation, columns) -%}
  {%- do alter_relation_add_remove_columns(relation, columns) -%}
{%- endmacro %}

{% macro default__get_merge_unique_key_match(source_unique_key, target_unique_key) -%}
  {{ equals(source_unique_key, target_unique_key) }}
{%- endmacro %}

{# Replaces the target's rows that meet the predicates, and adds all of the source's. #}
{% macro default__get_insert_overwrite_merge_sql(target, source, dest_columns, predicates, include_sql_header=false) -%}
{{ (config.get('sql_header') or '') if include_sql_header }}
delete from {{ target }} as DBT_INTERNAL_DEST where {{ pintail_all_of(pintail_listed(predicates) or ['true']) }};
{{ get_insert_into_sql(target, source, dest_columns) }}
{%- endmacro %}

{% macro default__get_batch_size() -%} {{ return(10000) }} {%- endmacro %}
{% macro default__get_binding_char() -%} {{ return(adapter.get_binding_char()) }} {%- endmacro %}

{% macro default__create_csv_table(model, agate_table) -%}
  {%- set definition -%}
    create table {{ this.render() }} (
    {%- for name in agate_table.column_names -%}
      {{ get_seed_column_quoted_csv(model, [name]) }} {{ model.config.column_types.get(name) or adapter.convert_type(agate_table, loop.index0) }}
      {{- ', ' if not loop.last }}
    {%- endfor -%}
    )
  {%- endset -%}
  {%- do adapter.execute(definition, auto_begin=true) -%}
  {{ return(definition) }}
{%- endmacro %}

{% macro default__reset_csv_table(model, full_refresh, old_relation, agate_table) -%}
  {%- do adapter.drop_relation(old_relation) if full_refresh else adapter.truncate_relation(old_relation) -%}
  {{ return(create_csv_table(model, agate_table) if full_refresh else 'truncate ' ~ old_relation.render()) }}
{%- endmacro %}

{% macro default__load_csv_rows(model, agate_table) -%}
  {{ pintail_not_implemented('load_csv_rows') }}
{%- endmacro %}

{% macro default__get_csv_sql(create_or_truncate_sql, insert_sql) -%}
{{ create_or_truncate_sql }};
{{ insert_sql }}
{%- endmacro %}

{# Running SQL from a template. #}

{% macro statement(name=none, fetch_result=false, auto_begin=true, language='sql') -%}
  {%- if execute -%}
    {%- set body = caller() -%}
    {%- do write(body) if name == 'main' -%}
    {%- set response, table = adapter.execute(body, auto_begin=auto_begin, fetch=fetch_result) -%}
    {%- do store_result(name, response, table) if name is not none -%}
  {%- endif -%}
{%- endmacro %}

{% macro noop_statement(name=none, message=none, code=none, rows_affected=none, res=none) -%}
  {%- set body = caller() -%}
  {%- do write(body) if name == 'main' -%}
  {%- do store_raw_result(name, message, code, rows_affected, res) if name is not none -%}
{%- endmacro %}

{# While parsing it gives an undefined value, which can be looped over and is not none. #}
{% macro run_query(sql) -%}
  {{ return(adapter.execute(sql | string, fetch=true)[1] if execute) }}
{%- endmacro %}

{% macro run_hooks(hooks, inside_transaction=true) -%}
  {%- do adapter.run_hooks(hooks, inside_transaction) -%}
{%- endmacro %}

{% macro make_hook_config(sql, inside_transaction) -%}
  {{ tojson({'sql': sql, 'transaction': inside_transaction}) }}
{%- endmacro %}

{% macro before_begin(sql) -%} {{ make_hook_config(sql, false) }} {%- endmacro %}
{% macro in_transaction(sql) -%} {{ make_hook_config(sql, true) }} {%- endmacro %}
{% macro after_commit(sql) -%} {{ make_hook_config(sql, false) }} {%- endmacro %}

{% macro set_sql_header(config) -%} {{ config.set('sql_header', caller()) }} {%- endmacro %}

{% macro should_full_refresh() -%}
  {%- set own = config.get('full_refresh') -%}
  {{ return(flags.FULL_REFRESH if own is none else own) }}
{%- endmacro %}

{% macro should_store_failures() -%}
  {%- set own = config.get('store_failures') -%}
  {{ return(flags.STORE_FAILURES if own is none else own) }}
{%- endmacro %}

{% macro default__get_limit_subquery_sql(sql, limit) -%}
{{ sql }}{{ '\nlimit ' ~ limit if limit is not none }}
{%- endmacro %}

{% macro default__get_empty_subquery_sql(select_sql, select_sql_header=none) -%}
  {%- do run_query(select_sql_header) if select_sql_header -%}
select * from (
{{ select_sql }}
) as shape where false limit 0
{%- endmacro %}

{% macro get_column_schema_from_query(select_sql, select_sql_header=none) -%}
  {{ return(adapter.get_column_schema_from_query(get_empty_subquery_sql(select_sql, select_sql_header))) }}
{%- endmacro %}

{% macro default__get_columns_in_query(select_sql) -%}
  {{ return(get_column_schema_from_query(select_sql) | map(attribute='name') | list) }}
{%- endmacro %}

{% macro default__validate_sql(sql) -%}
  {%- call statement('validate_sql') %} explain {{ sql }} {% endcall -%}
  {{ return(load_result('validate_sql')) }}
{%- endmacro %}

{% macro default__collect_freshness(source, loaded_at_field, filter) -%}
  {%- call statement('collect_freshness', fetch_result=true, auto_begin=false) -%}
    select max({{ loaded_at_field }}) as max_loaded_at, {{ current_timestamp() }} as snapshotted_at
    from {{ source }} {{ 'where ' ~ filter if filter }}
  {%- endcall -%}
  {{ return(load_result('collect_freshness')) }}
{%- endmacro %}

{% macro default__collect_freshness_custom_sql(source, loaded_at_query) -%}
  {%- call statement('collect_freshness', fetch_result=true, auto_begin=false) -%}
    select ({{ '\n' ~ loaded_at_query ~ '\n' }}) as max_loaded_at, {{ current_timestamp() }} as snapshotted_at
  {%- endcall -%}
  {{ return(load_result('collect_freshness')) }}
{%- endmacro %}

{% macro convert_datetime(date_str, date_fmt) -%}
  {{ return(modules.datetime.datetime.strptime(date_str | string, date_fmt)) }}
{%- endmacro %}

{% macro dates_in_range(start_date_str, end_date_str=none, in_fmt='%Y%m%d', out_fmt='%Y%m%d') -%}
  {%- set first = convert_datetime(start_date_str, in_fmt) -%}
  {%- set days = (convert_datetime(end_date_str or start_date_str, in_fmt) - first).days -%}
  {%- do exceptions.raise_compiler_error('the range of dates ends before it starts') if days < 0 -%}
  {%- set found = [] -%}
  {%- for offset in range(days + 1) -%}
    {%- set day = first + modules.datetime.timedelta(days=offset) -%}
    {%- do found.append(day.strftime(out_fmt) if out_fmt else day) -%}
  {%- endfor -%}
  {{ return(found) }}
{%- endmacro %}

{% macro partition_range(raw_partition_date, date_fmt='%Y%m%d') -%}
  {%- set ends = (raw_partition_date | string).split(',') -%}
  {{ return(dates_in_range(ends[0], ends[-1], in_fmt=date_fmt)) }}
{%- endmacro %}

{% macro py_current_timestring() -%}
  {{ return(modules.datetime.datetime.now().strftime('%Y%m%d%H%M%S%f')) }}
{%- endmacro %}

{# Only a run fails, so that a project can be parsed for any adapter. #}
{% macro pintail_not_implemented(name) -%}
  {%- do exceptions.raise_not_implemented('`' ~ name ~ '` is not implemented for the ' ~ adapter.type() ~ ' adapter') if execute -%}
{%- endmacro %}

{% macro is_core_v2() -%} {{ return(false) }} {%- endmacro %}

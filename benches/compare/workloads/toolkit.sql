{# A package in the manner of dbt_utils: small macros that dispatch and call one another. #}

{% macro surrogate_key(fields) -%}
  {{ return(adapter.dispatch('surrogate_key', 'toolkit')(fields)) }}
{%- endmacro %}

{% macro default__surrogate_key(fields) -%}
  {%- set parts = [] -%}
  {%- for field in fields -%}
    {%- do parts.append("coalesce(cast(" ~ field ~ " as " ~ dbt.type_string() ~ "), '')") -%}
    {%- if not loop.last %}{% do parts.append("'-'") %}{% endif -%}
  {%- endfor -%}
  {{ dbt.hash(dbt.concat(parts)) }}
{%- endmacro %}

{% macro slugify(text) -%}
  {{ return(modules.re.sub('[^a-z0-9]+', '_', text | string | lower | trim)) }}
{%- endmacro %}

{% macro pivot(column, values, measure, prefix='') -%}
  {{ return(adapter.dispatch('pivot', 'toolkit')(column, values, measure, prefix)) }}
{%- endmacro %}

{% macro default__pivot(column, values, measure, prefix) -%}
  {%- for value in values %}
  sum(case when {{ column }} = {{ dbt.string_literal(value) }} then {{ measure }} else 0 end)::bigint
    as {{ adapter.quote(toolkit.slugify(prefix ~ ' ' ~ value)) }}{{ ',' if not loop.last }}
  {%- endfor %}
{%- endmacro %}

{% macro group_by(count) -%}
  group by {{ range(1, count + 1) | join(', ') }}
{%- endmacro %}

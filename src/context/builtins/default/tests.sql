{# The four generic tests, and the queries that count a test's failures. #}

{% macro default__test_unique(model, column_name) -%}
select {{ column_name }} as unique_field, count(*) as n_records
from {{ model }}
where {{ column_name }} is not null
group by {{ column_name }}
having count(*) > 1
{%- endmacro %}

{% macro default__test_not_null(model, column_name) -%}
select {{ '*' if should_store_failures() else column_name }}
from {{ model }}
where {{ column_name }} is null
{%- endmacro %}

{% macro default__test_accepted_values(model, column_name, values, quote=true) -%}
select {{ column_name }} as value_field, count(*) as n_records
from {{ model }}
where {{ pintail_is_unaccepted(column_name, values, quote) }}
group by {{ column_name }}
{%- endmacro %}

{% macro pintail_is_unaccepted(column_name, values, quote) -%}
  ({{ column_name }}) not in ({% for value in values %}{{ "'" ~ value ~ "'" if quote else value }}{{ ', ' if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro default__test_relationships(model, column_name, to, field) -%}
select from_field
from (select {{ column_name }} as from_field from {{ model }}) as child
left join (select {{ field }} as to_field from {{ to }}) as parent on from_field = to_field
where from_field is not null and to_field is null
{%- endmacro %}

{# An aggregate that is true exactly when the test of this name would find no row. #}
{% macro default__pintail_test_holds(test, column_name, values=none, quote=true) -%}
  {%- if test == 'unique' -%}
    count({{ column_name }}) = count(distinct {{ column_name }})
  {%- elif test == 'not_null' -%}
    count({{ column_name }}) = count(*)
  {%- else -%}
    count(case when {{ pintail_is_unaccepted(column_name, values, quote) }} then 1 end) = 0
  {%- endif -%}
{%- endmacro %}

{% macro default__pintail_scan_by_bits(relation, key, conditions, position) -%}
  {{ pintail_not_implemented('pintail_scan_by_bits') }}
{%- endmacro %}

{% macro default__get_where_subquery(relation) -%}
  {%- set condition = config.get('where') -%}
  {{ return('(select * from ' ~ relation ~ ' where ' ~ condition ~ ') dbt_subquery' if condition else relation) }}
{%- endmacro %}

{% macro default__get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) -%}
select
  {{ fail_calc }} as failures,
  {{ fail_calc }} {{ warn_if }} as should_warn,
  {{ fail_calc }} {{ error_if }} as should_error
from (
{{ get_limit_subquery_sql(main_sql, limit) }}
) dbt_internal_test
{%- endmacro %}

{# Data tests in DuckDB's SQL. #}

{% macro duckdb__test_relationships(model, column_name, to, field) -%}
select from_field
from (select {{ column_name }} as from_field from {{ model }}) as child
anti join (select {{ field }} as to_field from {{ to }}) as parent on from_field = to_field
where from_field is not null
{%- endmacro %}

{% macro duckdb__pintail_test_holds(test, column_name, values=none, quote=true) -%}
  {%- if test == 'accepted_values' -%}
    bool_or({{ pintail_is_unaccepted(column_name, values, quote) }}) is not true
  {%- else -%}
    {{ dbt.default__pintail_test_holds(test, column_name) }}
  {%- endif -%}
{%- endmacro %}

{# Puts the answer for a `unique` test of whole numbers among those of other `conditions`. Numbers are told
   apart by a bit each, in groups of 32. Where they lie close together, as most keys do, that is five
   times as quick as hashing each. #}
{% macro duckdb__pintail_scan_by_bits(relation, key, conditions, position) -%}
  {%- do conditions.insert(position, 'count(' ~ key ~ ') = coalesce(bit_count(bit_or(1::bigint << (' ~ key ~ ' & 31))), 0)') -%}
select bool_and(columns(*)) is not false from (select {{ conditions | join(', ') }} from {{ relation }} group by {{ key }} >> 5)
{%- endmacro %}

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

{# Whether the whole numbers of a group, which share all but their last five bits, are all different. Where
   numbers lie close together, as most keys do, a bit for each is five times as quick as hashing each. #}
{% macro pintail_bits_differ(key) -%}
  count({{ key }}) = coalesce(bit_count(bit_or(1::bigint << ({{ key }} & 31))), 0)
{%- endmacro %}

{# Puts the answer for a `unique` test of whole numbers among those of other `conditions`. #}
{% macro duckdb__pintail_scan_by_bits(relation, key, conditions, position) -%}
  {%- do conditions.insert(position, pintail_bits_differ(key)) -%}
select bool_and(columns(*)) is not false from (select {{ conditions | join(', ') }} from {{ relation }} group by {{ key }} >> 5)
{%- endmacro %}

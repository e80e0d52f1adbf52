{# The `dbt.*` macros by which packages stay portable, in DuckDB's SQL. #}

{% macro duckdb__type_float() -%} {{ 'DOUBLE' if adapter.behavior.duckdb_float_as_double else 'float' }} {%- endmacro %}
{% macro duckdb__safe_cast(field, type) -%} try_cast({{ field }} as {{ type }}) {%- endmacro %}

{% macro duckdb__split_part(string_text, delimiter_text, part_number) -%}
  string_split({{ string_text }}, {{ delimiter_text }})[{{ part_number }}]
{%- endmacro %}

{% macro duckdb__any_value(expression) -%} arbitrary({{ expression }}) {%- endmacro %}

{% macro duckdb__listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
  {%- if limit_num -%}
    list_aggregate(list({{ measure }} {{ order_by_clause or '' }})[:{{ limit_num }}], 'string_agg', {{ delimiter_text }})
  {%- else -%}
    string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__array_construct(inputs=[], data_type='integer') -%}
  array[{{ inputs | join(', ') }}]{{ '::' ~ data_type ~ '[]' if not inputs }}
{%- endmacro %}

{% macro duckdb__array_append(array, new_element) -%} array_append({{ array }}, {{ new_element }}) {%- endmacro %}
{% macro duckdb__array_concat(array_1, array_2) -%} array_cat({{ array_1 }}, {{ array_2 }}) {%- endmacro %}
{% macro duckdb__current_timestamp() -%} now() {%- endmacro %}
{% macro duckdb__current_timestamp_backcompat() -%} current_timestamp::timestamp {%- endmacro %}
{% macro duckdb__current_timestamp_in_utc_backcompat() -%} timezone('utc', {{ current_timestamp() }}) {%- endmacro %}
{% macro duckdb__date(year, month, day) -%} make_date({{ year }}, {{ month }}, {{ day }}) {%- endmacro %}

{# Warehouses take a quoted date for a date. DuckDB has to be told. #}
{% macro pintail_moment(expression) -%}
  {%- set bare = (expression | string).strip('() \t\n') -%}
  {{ 'timestamp ' ~ bare if bare.startswith("'") and bare.endswith("'") and bare.count("'") == 2 else expression }}
{%- endmacro %}

{% macro duckdb__date_trunc(datepart, date) -%} date_trunc('{{ datepart }}', {{ pintail_moment(date) }}) {%- endmacro %}

{% macro duckdb__dateadd(datepart, interval, from_date_or_timestamp) -%}
  ({{ pintail_moment(from_date_or_timestamp) }} + cast({{ interval }} as bigint) * interval 1 {{ datepart | lower }})
{%- endmacro %}

{# The boundaries that lie between two moments. A week begins on Sunday. #}
{% macro duckdb__datediff(first_date, second_date, datepart) -%}
  {%- set first, second = 'cast(' ~ first_date ~ ' as timestamp)', 'cast(' ~ second_date ~ ' as timestamp)' -%}
  {%- if datepart == 'week' -%}
    ((date_diff('day', {{ first }}, {{ second }}) + dayofweek({{ first }}) - dayofweek({{ second }})) // 7)
  {%- else -%}
    date_diff('{{ datepart }}', {{ first }}, {{ second }})
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__generate_series(upper_bound) -%}
  select generated_number from generate_series(1, {{ upper_bound }}) as series(generated_number)
{%- endmacro %}

{% macro duckdb__date_spine(datepart, start_date, end_date) -%}
select {{ dbt.dateadd(datepart, 'generated_number - 1', start_date) }} as date_{{ datepart }}
from ({{ dbt.generate_series(dbt.get_intervals_between(start_date, end_date, datepart)) }}) as steps
where date_{{ datepart }} <= {{ end_date }}
{%- endmacro %}

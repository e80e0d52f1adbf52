{% macro cents_to_euros(column) -%}
    ({{ column }} * 0.01)::decimal(12, 2)
{%- endmacro %}

{# dbt-duckdb's names for the built-in materializations. #}

{% macro materialization_view_duckdb() -%} {{ return(adapter.run_materialization('view')) }} {%- endmacro %}
{% macro materialization_table_duckdb() -%} {{ return(adapter.run_materialization('table')) }} {%- endmacro %}
{% macro materialization_incremental_duckdb() -%} {{ return(adapter.run_materialization('incremental')) }} {%- endmacro %}
{% macro materialization_external_default() -%} {{ return(adapter.run_materialization('external')) }} {%- endmacro %}
{% macro materialization_external_duckdb() -%} {{ return(adapter.run_materialization('external')) }} {%- endmacro %}

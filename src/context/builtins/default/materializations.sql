{# The built-in materializations are Rust. These let a project's own hand over to them. #}

{% macro materialization_view_default() -%} {{ return(adapter.run_materialization('view')) }} {%- endmacro %}
{% macro materialization_table_default() -%} {{ return(adapter.run_materialization('table')) }} {%- endmacro %}
{% macro materialization_incremental_default() -%} {{ return(adapter.run_materialization('incremental')) }} {%- endmacro %}
{% macro materialization_seed_default() -%} {{ return(adapter.run_materialization('seed')) }} {%- endmacro %}
{% macro materialization_snapshot_default() -%} {{ return(adapter.run_materialization('snapshot')) }} {%- endmacro %}
{% macro materialization_test_default() -%} {{ return(adapter.run_materialization('test')) }} {%- endmacro %}

{# In a manifest, this macro's `meta` holds what `state:modified` compares and dbt's schema has no place for. #}
{% macro pintail_state() -%} {%- endmacro %}

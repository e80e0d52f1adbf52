{# Parts for a project's own materializations and hooks, in DuckDB's SQL. #}

{% macro drop_indexes_on_relation(relation) -%}
  {%- set query -%}
    select index_name from duckdb_indexes()
    where [database_name, schema_name, table_name] = [
      {%- for part in [relation.database, relation.schema, relation.identifier] %}'{{ adapter.escape_sql_string(part) }}', {% endfor -%}
    ]
  {%- endset -%}
  {%- for row in run_query(query) or [] -%}
    {%- do run_query('drop index ' ~ relation.replace_path(identifier=row[0]).render()) -%}
  {%- endfor -%}
{%- endmacro %}

{% macro duckdb__load_csv_rows(model, agate_table) -%}
  {%- set path, delimiter = adapter.get_seed_file_path(model), model.config.delimiter -%}
  {%- set load -%}
    copy {{ this.render() }} from '{{ adapter.escape_sql_string(path) }}' (format csv, header true, delimiter '{{ adapter.escape_sql_string(delimiter) }}')
  {%- endset -%}
  {%- do adapter.execute(load, auto_begin=true) -%}
  {{ return(load) }}
{%- endmacro %}

{# pintail makes the view over an `external` parent by itself, so this hook has nothing left to do. #}
{% macro register_upstream_external_models() -%} {%- endmacro %}

{% macro location_exists(location) -%} {{ return(adapter.location_exists(location)) }} {%- endmacro %}

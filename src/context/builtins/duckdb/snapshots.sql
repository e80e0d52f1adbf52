{# Snapshots in DuckDB's SQL. #}

{% macro duckdb__snapshot_get_time() -%} {{ current_timestamp() }}::timestamp {%- endmacro %}
{% macro duckdb__snapshot_string_as_time(timestamp) -%} '{{ timestamp }}'::timestamp {%- endmacro %}

{% macro duckdb__pintail_subquery(sql) -%}
(
{{ sql }}
)
{%- endmacro %}

{# One statement finds every row that is new, changed or gone, and every key that it repeats.
   The join holds all of the history in memory, so it carries row numbers. The long ids are fetched by a
   statement of its own, where DuckDB knows how few the changes are. #}
{% macro duckdb__pintail_snapshot_changes(strategy, sql, history, columns, stored_columns, changes, is_cheap) -%}
  {%- set meta = get_snapshot_table_column_names() -%}
  {%- set key_columns, parts = pintail_key_columns(strategy) -%}
  {%- set has_key = '(' ~ parts | join(' is not null or ') ~ ' is not null)' -%}
  {%- set was_deleted = 'snapshotted_data.' ~ meta.dbt_is_deleted ~ " is not distinct from 'True'" if strategy.hard_deletes == 'new_record' else 'false' -%}
  {%- set has_row_numbers = adapter.catalog_has_row_numbers(history.database) and 'rowid' not in (columns + stored_columns) | map(attribute='name') | map('lower') -%}
create {{ 'temporary ' if not changes.schema }}table {{ changes }} as
with source_data as {{ 'not ' if is_cheap }}materialized (
  select *, {{ key_columns }}, {{ strategy.updated_at }} as pintail_time, true as pintail_present from (
{{ sql }}
  )
), snapshotted_data as (
  from (
    select *, {{ key_columns }}, {{ 'rowid' if has_row_numbers else meta.dbt_scd_id }} as pintail_version, true as pintail_known
    from {{ history }} as history where {{ pintail_is_current() }}
  ) where {{ has_key }}
), changed as (
  select source_data.*, pintail_version
  from source_data {{ 'full' if pintail_sees_deletes(strategy) else 'left' }} join snapshotted_data
    on {{ pintail_same_key(parts, 'source_data', 'snapshotted_data') }}
  where case
    when pintail_known is null then true
    when pintail_present is null then not ({{ was_deleted }})
    else ({{ strategy.row_changed }}) or {{ was_deleted }}
  end
)
select *, pintail_time as pintail_since, false as pintail_is_late,
  {{ '(select ' ~ meta.dbt_scd_id ~ ' from ' ~ history ~ ' limit 0)' if has_row_numbers else 'pintail_version' }} as pintail_replaces
from changed
union all by name
select {{ parts | join(', ') }}, true as pintail_is_repeated from source_data where {{ has_key }}
{%- if pintail_is_whole_number(strategy.unique_key, columns) %} and {{ parts[0] }} >> 5 in (
  select {{ parts[0] }} >> 5 from source_data group by all having not ({{ pintail_bits_differ(parts[0]) }})
)
{%- endif %}
group by all having count(*) > 1;
{%- if has_row_numbers %}

update {{ changes }} set pintail_replaces = history.{{ meta.dbt_scd_id }}
from {{ history }} as history where history.rowid = pintail_version;
{%- endif %}
{%- endmacro %}

{% macro pintail_is_whole_number(key, columns) -%}
  {%- set names = columns | selectattr('dtype', 'in', ['INTEGER', 'BIGINT']) | map(attribute='name') | list -%}
  {{ return(pintail_listed(key) | length == 1 and pintail_listed(key)[0] in names) }}
{%- endmacro %}

{% macro duckdb__pintail_apply_snapshot_changes(strategy, history, columns, updated_at, changes) -%}
  {%- set meta, is_current, sees_deletes = get_snapshot_table_column_names(), pintail_is_current(), pintail_sees_deletes(strategy) -%}
  {%- set key_columns, parts = pintail_key_columns(strategy) -%}
  {%- set records_deletes = strategy.hard_deletes == 'new_record' -%}
  {%- set written -%}
    ({{ columns | join(', ', attribute='quoted') }}, {{ meta.dbt_scd_id }}, {{ updated_at }}, {{ meta.dbt_valid_from }},
    {{ meta.dbt_valid_to }}{{ ', ' ~ meta.dbt_is_deleted if records_deletes }})
  {%- endset -%}
{#- A row that returns with a time from before it went would overlap its own past, and repeat an id. -#}
{% if sees_deletes %}
update {{ changes }} as pintail_changes set pintail_since = {{ snapshot_get_time() }}, pintail_is_late = true
where pintail_present and exists (
  from (select {{ key_columns }}, {{ meta.dbt_valid_from }} as began, {{ meta.dbt_valid_to }} as ended, {{ is_current }} as is_current from {{ history }} as history) as version
  where {{ pintail_same_key(parts, 'version', 'pintail_changes') }} and (pintail_time <= began or (not is_current and pintail_time < ended))
);
{% endif %}
{%- if records_deletes %}
insert into {{ history }} {{ written }}
select history.{{ columns | join(', history.', attribute='quoted') }},
  {{ snapshot_hash_arguments(['history.' ~ meta.dbt_scd_id, snapshot_get_time()]) }},
  {{ snapshot_get_time() }}, {{ snapshot_get_time() }}, history.{{ meta.dbt_valid_to }}, 'True'
from {{ history }} as history
where {{ is_current }}
  and history.{{ meta.dbt_scd_id }} in (select pintail_replaces from {{ changes }} where pintail_present is null);
{% endif %}
{#- Apart, since the source's times may be of a type that does not mix with the clock's. #}
{% for presence, time in [('true', 'pintail_since')] + ([('null', snapshot_get_time())] if sees_deletes else []) -%}
update {{ history }} as history
set {{ meta.dbt_valid_to }} = {{ time }}
from {{ changes }}
where history.{{ meta.dbt_scd_id }} = pintail_replaces and {{ is_current }} and pintail_present is {{ presence }};
{% endfor %}
insert into {{ history }} {{ written }}
select {{ columns | join(', ', attribute='quoted') }},
  if(pintail_is_late or {{ strategy.scd_id }} = pintail_replaces, {{ snapshot_hash_arguments([strategy.scd_id, 'pintail_replaces', snapshot_get_time()]) }}, {{ strategy.scd_id }}),
  pintail_time, pintail_since, {{ pintail_open_end('pintail_time') }}{{ ", 'False'" if records_deletes }}
from {{ changes }}
where pintail_present;
{%- endmacro %}

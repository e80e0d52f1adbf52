{# Snapshots. A strategy says which rows are the same, which have changed, and when. #}

{% macro get_snapshot_table_column_names() -%}
  {%- set names = {} -%}
  {%- for column, renamed in config.get('snapshot_meta_column_names').items() %}{% do names.update({column: renamed or column}) %}{% endfor -%}
  {{ return(names) }}
{%- endmacro %}

{# A history is carried on by these ids, so they must come out as dbt's do. #}
{% macro default__snapshot_hash_arguments(args) -%}
  md5({% for arg in args %}coalesce(cast({{ arg }} as varchar), ''){{ " || '|' || " if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro default__snapshot_get_time() -%} {{ current_timestamp() }}::timestamp {%- endmacro %}
{% macro default__snapshot_string_as_time(timestamp) -%} '{{ timestamp }}'::timestamp {%- endmacro %}
{% macro default__get_true_sql() -%} true {%- endmacro %}

{% macro pintail_strategy(updated_at, row_changed) -%}
  {%- set key, hard_deletes = config.get('unique_key'), adapter.get_hard_deletes_behavior(config) -%}
  {{ return({
    'unique_key': key,
    'updated_at': updated_at,
    'row_changed': row_changed,
    'scd_id': snapshot_hash_arguments(api.Relation.scd_args(key, updated_at)),
    'hard_deletes': hard_deletes,
    'invalidate_hard_deletes': hard_deletes == 'invalidate',
  }) }}
{%- endmacro %}

{% macro snapshot_timestamp_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) -%}
  {%- set updated_at, meta = config.get('updated_at'), get_snapshot_table_column_names() -%}
  {%- set since = snapshotted_rel ~ '.' ~ meta.dbt_valid_from -%}
  {#- A row that has returned is valid from that moment, which is later than its source's time. -#}
  {%- if adapter.get_hard_deletes_behavior(config) != 'ignore' -%}
    {%- set since = 'least(' ~ since ~ ', ' ~ snapshotted_rel ~ '.' ~ meta.dbt_updated_at ~ ')' -%}
  {%- endif -%}
  {%- set now = current_rel ~ '.' ~ updated_at -%}
  {{ return(pintail_strategy(updated_at, since ~ ' < ' ~ now ~ ' or (' ~ since ~ ' is null and ' ~ now ~ ' is not null)')) }}
{%- endmacro %}

{% macro snapshot_check_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) -%}
  {%- set differences = [] -%}
  {%- if target_exists -%}
    {%- set checked = config.get('check_cols') -%}
    {%- set query = 'select ' ~ ('*' if checked == 'all' else checked | join(', ')) ~ ' from (\n' ~ node.compiled_code ~ '\n)' -%}
    {%- set stored = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') | list -%}
    {%- for name in get_columns_in_query(query) -%}
      {%- set column = adapter.quote(name) -%}
      {%- set differs = snapshotted_rel ~ '.' ~ column ~ ' is distinct from ' ~ current_rel ~ '.' ~ column -%}
      {%- do differences.append(differs if name | lower in stored else 'true') -%}
    {%- endfor -%}
  {%- endif -%}
  {{ return(pintail_strategy(config.get('updated_at') or snapshot_get_time(), differences | join(' or '))) }}
{%- endmacro %}

{# What `dbt_valid_to` holds in a current row, with the type of the other times. #}
{% macro pintail_open_end(time) -%}
  coalesce(nullif({{ time }}, {{ time }}), {{ config.get('dbt_valid_to_current') or 'null' }})
{%- endmacro %}

{% macro default__build_snapshot_table(strategy, sql) -%}
  {%- set meta = get_snapshot_table_column_names() -%}
select *,
  {{ strategy.scd_id }} as {{ meta.dbt_scd_id }},
  {{ strategy.updated_at }} as {{ meta.dbt_updated_at }},
  {{ strategy.updated_at }} as {{ meta.dbt_valid_from }},
  {{ pintail_open_end(strategy.updated_at) }} as {{ meta.dbt_valid_to }}
  {{- ", 'False' as " ~ meta.dbt_is_deleted if strategy.hard_deletes == 'new_record' }}
from (
{{ sql }}
)
{%- endmacro %}

{% macro pintail_is_current() -%}
  {%- set valid_to, open_end = 'history.' ~ get_snapshot_table_column_names().dbt_valid_to, config.get('dbt_valid_to_current') -%}
  ({{ valid_to }} is null{{ ' or ' ~ valid_to ~ ' = ' ~ open_end if open_end }})
{%- endmacro %}

{# The key's parts as columns to select, and the names that they get. #}
{% macro pintail_key_columns(strategy) -%}
  {%- set names = [] -%}
  {%- set selected -%}
    {%- for part in pintail_listed(strategy.unique_key) -%}
      {%- do names.append('dbt_unique_key_' ~ loop.index) %}{{ part }} as {{ names[-1] }}{{ ', ' if not loop.last }}
    {%- endfor -%}
  {%- endset -%}
  {{ return([selected, names]) }}
{%- endmacro %}

{% macro pintail_sees_deletes(strategy) -%}
  {{ return(strategy.hard_deletes in ['new_record', 'invalidate'] or strategy.invalidate_hard_deletes) }}
{%- endmacro %}

{# One pass over the source finds every row that is new, changed or gone, and every key that it repeats. #}
{% macro pintail_snapshot_changes(strategy, sql, history) -%}
  {%- set meta = get_snapshot_table_column_names() -%}
  {%- set key_columns, parts = pintail_key_columns(strategy) -%}
  {%- set has_key = '(' ~ parts | join(' is not null or ') ~ ' is not null)' -%}
  {%- set was_deleted = 'snapshotted_data.' ~ meta.dbt_is_deleted ~ " is not distinct from 'True'" if strategy.hard_deletes == 'new_record' else 'false' -%}
create temporary table pintail_changes as
with source_data as materialized (
  select *, {{ key_columns }}, {{ strategy.updated_at }} as pintail_time, true as pintail_present from (
{{ sql }}
  )
), snapshotted_data as (
  from (select *, {{ key_columns }}, true as pintail_known from {{ history }} as history where {{ pintail_is_current() }}) where {{ has_key }}
)
select source_data.*, snapshotted_data.{{ meta.dbt_scd_id }} as pintail_replaces, pintail_time as pintail_since, false as pintail_is_late
from source_data {{ 'full' if pintail_sees_deletes(strategy) else 'left' }} join snapshotted_data
  on {{ pintail_same_key(parts, 'source_data', 'snapshotted_data') }}
where case
  when pintail_known is null then true
  when pintail_present is null then not ({{ was_deleted }})
  else ({{ strategy.row_changed }}) or {{ was_deleted }}
end
union all by name
select {{ parts | join(', ') }}, true as pintail_is_repeated from source_data where {{ has_key }} group by all having count(*) > 1;
{%- endmacro %}

{% macro pintail_apply_snapshot_changes(strategy, history, columns, updated_at) -%}
  {%- set meta, is_current, sees_deletes = get_snapshot_table_column_names(), pintail_is_current(), pintail_sees_deletes(strategy) -%}
  {%- set key_columns, parts = pintail_key_columns(strategy) -%}
  {%- set records_deletes = strategy.hard_deletes == 'new_record' -%}
  {%- set written -%}
    ({{ columns | join(', ', attribute='quoted') }}, {{ meta.dbt_scd_id }}, {{ updated_at }}, {{ meta.dbt_valid_from }},
    {{ meta.dbt_valid_to }}{{ ', ' ~ meta.dbt_is_deleted if records_deletes }})
  {%- endset -%}
{#- A row that returns with a time from before it went would overlap its own past, and repeat an id. -#}
{% if sees_deletes %}
update pintail_changes set pintail_since = {{ snapshot_get_time() }}, pintail_is_late = true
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
  and history.{{ meta.dbt_scd_id }} in (select pintail_replaces from pintail_changes where pintail_present is null);
{% endif %}
{#- Apart, since the source's times may be of a type that does not mix with the clock's. #}
{% for presence, time in [('true', 'pintail_since')] + ([('null', snapshot_get_time())] if sees_deletes else []) -%}
update {{ history }} as history
set {{ meta.dbt_valid_to }} = {{ time }}
from pintail_changes
where history.{{ meta.dbt_scd_id }} = pintail_replaces and {{ is_current }} and pintail_present is {{ presence }};
{% endfor %}
insert into {{ history }} {{ written }}
select {{ columns | join(', ', attribute='quoted') }},
  if(pintail_is_late or {{ strategy.scd_id }} = pintail_replaces, {{ snapshot_hash_arguments([strategy.scd_id, 'pintail_replaces', snapshot_get_time()]) }}, {{ strategy.scd_id }}),
  pintail_time, pintail_since, {{ pintail_open_end('pintail_time') }}{{ ", 'False'" if records_deletes }}
from pintail_changes
where pintail_present;
{%- endmacro %}

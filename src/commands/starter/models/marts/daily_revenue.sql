{{ config(
    materialized='view' if target.name == 'dev' else 'incremental',
    incremental_strategy='merge',
    unique_key='ordered_on',
) }}

select
    ordered_on,
    count(*) as order_count,
    sum(amount) as revenue
from {{ ref('stg_orders') }}
{% if is_incremental() %}
-- The last day is added up again, since it may have gained orders.
where ordered_on >= (select max(built.ordered_on) from {{ this }} as built)
{% endif %}
group by ordered_on

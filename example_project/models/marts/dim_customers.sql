with history as (
    select
        customer_id,
        count(*) as order_count,
        min(ordered_on) as first_ordered_on,
        sum(order_total) as lifetime_value
    from {{ ref('fct_orders') }}
    where status != 'returned'
    group by customer_id
)

select
    customer_id,
    customer_name,
    country_code,
    first_ordered_on,
    coalesce(order_count, 0) as order_count,
    coalesce(lifetime_value, 0) as lifetime_value
from {{ ref('stg_customers') }}
left join history using (customer_id)

select
    date_trunc('month', ordered_on)::date as sales_month,
    category,
    sum(quantity)::integer as units_sold,
    sum(subtotal) as revenue
from {{ ref('int_priced_items') }}
join {{ ref('fct_orders') }} using (order_id)
where status != 'returned'
group by all

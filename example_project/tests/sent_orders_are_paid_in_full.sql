-- Each row is an order that left the shop without the right payment.
select order_id, order_total, amount_paid
from {{ ref('fct_orders') }}
where status in ('shipped', 'delivered') and amount_paid != order_total

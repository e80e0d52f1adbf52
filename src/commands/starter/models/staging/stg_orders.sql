select
    id as order_id,
    ordered_on,
    (amount_cents * 0.01)::decimal(12, 2) as amount
from {{ source('exports', 'orders') }}

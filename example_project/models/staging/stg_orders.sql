select
    id as order_id,
    customer_id,
    ordered_on,
    status,
    updated_at
from {{ source('webshop', 'orders') }}

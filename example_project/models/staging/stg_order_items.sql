select
    id as order_item_id,
    order_id,
    product_id,
    quantity
from {{ source('webshop', 'order_items') }}

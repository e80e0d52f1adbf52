select
    item.order_id,
    product.category,
    item.quantity,
    item.quantity * product.price as subtotal
from {{ ref('stg_order_items') }} as item
join {{ ref('stg_products') }} as product using (product_id)

models:
  - name: stg_customers
    description: One row for each customer.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: country_code
        description: Two capital letters. The export has both cases.

  - name: stg_products
    description: One row for each product.
    columns:
      - name: product_id
        data_tests: [unique, not_null]
      - name: price
        description: In euros.

  - name: stg_orders
    description: One row for each order, in its latest status.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_customers'), field: customer_id}
      - name: status
        data_tests:
          - relationships:
              arguments: {to: ref('order_statuses'), field: status}

  - name: stg_order_items
    description: One row for each product in an order.
    columns:
      - name: order_item_id
        data_tests: [unique, not_null]
      - name: product_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_products'), field: product_id}

  - name: stg_payments
    description: One row for each payment or refund.
    columns:
      - name: payment_id
        data_tests: [unique, not_null]
      - name: payment_method
        data_tests:
          - accepted_values:
              arguments: {values: [card, transfer, voucher]}
      - name: amount
        description: In euros, and negative for a refund.

models:
  - name: stg_orders
    description: One row for each order.
    columns:
      - name: order_id
        data_tests: [unique, not_null]

  - name: daily_revenue
    description: One row for each day that had orders.
    columns:
      - name: ordered_on
        data_tests: [unique, not_null]

models:
  - name: fct_orders
    description: One row for each order. Outside dev, a run merges in only the orders that changed.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: order_total
        description: The price of the order's items, in euros.
        data_tests: [not_null]
      - name: amount_paid
        description: Payments less refunds, in euros.

  - name: dim_customers
    description: One row for each customer, including those who have not ordered yet.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: lifetime_value
        description: The total of the orders that the customer kept, in euros.

  - name: monthly_sales
    description: Units and revenue for each month and category, without returns.
    columns:
      - name: revenue
        description: In euros.
        data_tests: [not_null]

unit_tests:
  - name: returns_add_nothing_to_lifetime_value
    model: dim_customers
    given:
      - input: ref('stg_customers')
        rows:
          - {customer_id: 1}
          - {customer_id: 2}
      - input: ref('fct_orders')
        rows:
          - {customer_id: 1, status: delivered, order_total: 20}
          - {customer_id: 1, status: returned, order_total: 35}
    expect:
      rows:
        - {customer_id: 1, order_count: 1, lifetime_value: 20}
        - {customer_id: 2, order_count: 0, lifetime_value: 0}

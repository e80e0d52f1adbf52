sources:
  - name: webshop
    description: The web shop's nightly export, one CSV file for each table.
    config:
      meta:
        external_location: "data/{name}.csv"
    tables:
      - name: customers
        description: Everyone with an account.
      - name: products
        description: The catalogue.
      - name: orders
        description: One row for each order, rewritten when its status changes.
      - name: order_items
        description: One row for each product in an order.
      - name: payments
        description: Money taken, and refunds as negative amounts.

models:
  - name: int_priced_items
    description: The items of each order, with their category and what they cost.

  - name: int_order_payments
    description: What has been paid for each order, after refunds.

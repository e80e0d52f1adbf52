seeds:
  - name: order_statuses
    description: The statuses that an order may have. Only a test reads it, so `run` needs no `seed`.

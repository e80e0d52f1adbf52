sources:
  - name: exports
    description: CSV files, read where they lie.
    config:
      meta:
        external_location: "data/{name}.csv"
    tables:
      - name: orders

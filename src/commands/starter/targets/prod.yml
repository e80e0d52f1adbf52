prod:
  type: duckdb
  path: prod.duckdb
  schema: analytics
  threads: 4

# Nothing is left to clean up after a run in memory.
ci:
  type: duckdb
  path: ":memory:"
  schema: ci
  threads: 4

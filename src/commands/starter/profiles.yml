"__NAME__":
  target: dev
  outputs:
    # Each developer has a file and schemas of their own. dbt cannot take an apostrophe in either
    # name; the file gets `+`, which no user name has, so that two people never share one.
    dev:
      type: duckdb
      path: dev_{{ env_var('USER', 'local') | replace("'", '+') }}.duckdb
      schema: dbt_{{ env_var('USER', 'local') | replace("'", '_') | replace('.', '_') | replace('-', '_') }}_dev
      threads: 4

    # Nothing is left to clean up after a run in memory.
    ci:
      type: duckdb
      path: ":memory:"
      schema: ci
      threads: 4

    prod:
      type: duckdb
      path: prod.duckdb
      schema: analytics
      threads: 4

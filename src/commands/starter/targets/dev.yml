# Each developer has a file and schemas of their own. dbt cannot take an apostrophe in either
# name; the file gets `+`, which no user name has, so that two people never share one.
dev:
  type: duckdb
  path: dev_{{ env_var('USER', 'local') | replace("'", '+') }}.duckdb
  schema: dbt_{{ env_var('USER', 'local') | replace("'", '_') | replace('.', '_') | replace('-', '_') }}_dev
  threads: 4

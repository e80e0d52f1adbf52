name: shop
version: "1.0.0"
profile: shop

# Dev stores no rows, so a change shows at once. CI builds what prod builds.
models:
  shop:
    staging:
      +schema: staging
      +materialized: "{{ 'view' if target.name == 'dev' else 'table' }}"
    intermediate:
      +schema: intermediate
      +materialized: "{{ 'ephemeral' if target.name == 'dev' else 'view' }}"
    marts:
      +schema: marts
      +materialized: "{{ 'view' if target.name == 'dev' else 'table' }}"

seeds:
  shop:
    +schema: reference

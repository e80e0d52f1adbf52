name: "__NAME__"
profile: __PROFILE__

# Dev stores no rows, so a change shows at once. CI builds what prod builds.
models:
  "__NAME__":
    +materialized: "{{ 'view' if target.name == 'dev' else 'table' }}"
    staging:
      +schema: staging
    marts:
      +schema: marts

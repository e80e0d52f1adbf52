name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Name a wheel's path or URL here to use your own build of pintail.
      - run: pip install pintail-dbt
      - run: pintail check --output github
      - run: pintail build --target ci
      - run: pintail rehearse --target prod

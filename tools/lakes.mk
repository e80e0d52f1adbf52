# The tests that load DuckDB's extensions: see docs/lakes.md. PyPI has those for DuckDB 1.5.5 only,
# so the program that `build` makes runs here on that release's library.
.PHONY: test-lakes

LAKES := target/lakes

test-lakes: build $(LAKES)/duckdb/fetched $(LAKES)/venv/installed
	$(LAKES)/venv/bin/pytest -q -p no:cacheprovider tests/lakes \
		--program=target/debug/pintail --library=$(LAKES)/duckdb $(ARGS)

$(LAKES)/duckdb/fetched: tools/duckdb-checksums-lakes.txt
	tools/fetch-duckdb.sh $(PLATFORM) $(@D) $<
	touch $@

$(LAKES)/venv/installed: tools/requirements-lakes.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

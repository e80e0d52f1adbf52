"""What only DuckLake has, and reading one lake from another target."""

import duckdb
import pytest

from project import Project

LAKE = {"path": "ducklake:catalog.ducklake", "alias": "lake"}
BY_TARGET = {
    "models/eggs.sql": "select '{{ target.name }}' as built_by",
    "models/ducks.sql": "from {{ ref('eggs') }}",
}


@pytest.mark.parametrize("keys", [("partitioned_by", "sorted_by"), ("partition_by", "sort_by")])
def test_files_are_partitioned_and_sorted(project: Project, keys: tuple[str, str]) -> None:
    project.target(attach=[LAKE], database="lake")
    config = f"materialized='incremental', {keys[0]}=['part'], {keys[1]}='n'"
    query = "select range % 2 as part, 99 - range as n from range(100)"
    project.write({"models/ducks.sql": "{{ config(" + config + ") }}" + query})
    for flags in ((), ("--full-refresh",)):
        assert "no effect" not in project.run("run", *flags)
        listed = project.rows("select data_file from ducklake_list_files('lake', 'ducks')")
        files = [project.root / file for (file,) in listed]
        assert [file.parts[-3:-1] for file in files] == [("ducks", "part=0"), ("ducks", "part=1")]
        stored = [n for (n,) in duckdb.read_parquet(str(files[0])).select("n").fetchall()]
        assert stored == list(range(1, 100, 2))


def test_a_model_changes_its_kind(project: Project) -> None:
    project.target(attach=[LAKE], database="lake")
    project.write(
        {"models/ducks.sql": "{{ config(materialized=var('kind', 'table')) }} from range(100)"}
    )
    for kind in ("table", "view", "table"):
        project.run("run", "--vars", f"kind: {kind}")
    [(file,)] = project.rows("select data_file from ducklake_list_files('lake', 'ducks')")
    assert "/main/ducks/" in file


def test_a_commit_that_loses_to_another_gets_a_second_turn(project: Project) -> None:
    options = {"data_path": "files/", "data_inlining_row_limit": 0}
    attachment = {**LAKE, "path": "ducklake:catalog.ducklake", "options": options}
    project.target(attach=[attachment], database="lake")
    hooks = ["update {{ ref('tally') }} set n = n + 1", "select sleep_ms({{ var('pause', 0) }})"]
    model = f"{{{{ config(materialized='incremental', post_hook={hooks}) }}}} select 1 as id"
    project.write(
        {"models/tally.sql": "select 0 as n", "models/one.sql": model, "models/other.sql": model}
    )
    project.run("run")
    project.run("run", "--exclude", "tally", "--threads", "2", "--vars", "pause: 2000")
    assert project.rows("from lake.main.tally") == [(4,)]
    assert project.rows("from lake.main.one union all from lake.main.other") == [(1,)] * 4


def test_two_lakes_in_one_postgres_catalog_are_told_apart(project: Project, postgres: str) -> None:
    for name in ("dev", "prod"):
        options = {"metadata_schema": name, "data_path": f"{name}/"}
        attachment = {"path": f"ducklake:postgres:{postgres}", "alias": "lake", "options": options}
        project.target(name, attach=[attachment], database="lake")
    project.write(BY_TARGET)
    project.run("run", "--target", "prod")
    project.run("run", "--select", "ducks", "--defer-to", "prod")
    assert project.rows("from lake.main.ducks") == [("prod",)]
    project.run("run")
    diff = project.start("diff", "eggs", "--against", "prod", "--output", "json").stdout
    assert '"rows_added":1' in diff.replace(" ", "")
    project.run("clone", "--from", "prod", "--select", "eggs", "--full-refresh")
    assert project.rows("from lake.main.eggs") == [("prod",)]


def test_a_lake_that_is_not_made_yet_can_be_rehearsed(project: Project) -> None:
    for name in ("dev", "prod"):
        project.target(name, attach=[{**LAKE, "path": f"ducklake:{name}.lake"}], database="lake")
    project.write({"models/ducks.sql": "{{ config(partitioned_by='id') }} select 1 as id"})
    project.run("rehearse", "--target", "prod")
    assert list(project.root.glob("*.lake*")) == []

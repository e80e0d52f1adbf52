"""Runs one Python model. pintail hands it the inputs in scratch databases, and reads the result from one."""

from __future__ import annotations

import contextlib
import json
import sys
import traceback
from pathlib import Path
from typing import Any

import duckdb


class This:
    """The relation that the model builds."""

    def __init__(self, parts: dict[str, str]) -> None:
        self.database = parts["database"]
        self.schema = parts["schema"]
        self.identifier = parts["identifier"]
        self._rendered = parts["rendered"]

    def __repr__(self) -> str:
        return self._rendered


class Config:
    """`dbt.config`. Calling it took effect when the project was parsed."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __call__(self, *_args: object, **_kwargs: object) -> None:
        return None

    def get(self, key: str, default: object = None) -> Any:
        value = self._values.get(key)
        return default if value is None else value

    def meta_get(self, key: str, default: object = None) -> Any:
        return self._values["meta"].get(key, default)


class Dbt:
    """The first argument of `model`."""

    def __init__(self, job: dict[str, Any], session: duckdb.DuckDBPyConnection) -> None:
        self.this = This(job["this"])
        self.config = Config(job["config"])
        self.is_incremental: bool = job["is_incremental"]
        self._inputs: dict[str, str] = job["inputs"]
        self._session = session

    def ref(self, *names: str, version: object = None, v: object = None) -> duckdb.DuckDBPyRelation:
        chosen = version if version is not None else v
        suffix = "" if chosen is None else f", version='{chosen}'"
        return self._read("ref", names, suffix)

    def source(self, *names: str) -> duckdb.DuckDBPyRelation:
        return self._read("source", names, "")

    def _read(self, function: str, names: tuple[str, ...], suffix: str) -> duckdb.DuckDBPyRelation:
        call = "{}({}{})".format(function, ", ".join(f"'{name}'" for name in names), suffix)
        if call not in self._inputs:
            raise KeyError(f"dbt.{call} must be written out with literal arguments")
        return self._session.sql(f"select * from {self._inputs[call]}")


def run_step(session: duckdb.DuckDBPyConnection, scripts: list[str]) -> None:
    """Tries each script in turn, and fails as the last one does."""
    *others, last = scripts
    for script in others:
        with contextlib.suppress(duckdb.Error):
            session.execute(script)
            return
    session.execute(last)


def connect(wanted: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    try:
        session = duckdb.connect(config=wanted["options"])
        for step in wanted["setup"]:
            run_step(session, step)
    except duckdb.Error as error:
        # DuckDB goes on to quote the statement, which may hold a secret.
        reason = str(error).partition("\n\nLINE ")[0]
        message = f"Python's DuckDB {duckdb.__version__} cannot set up the session: {reason}"
        raise RuntimeError(message) from None
    return session


def run(job: dict[str, Any]) -> None:
    sys.path.extend(job["module_paths"])
    session = connect(job["session"])
    names: dict[str, Any] = {"__name__": "model", "__file__": job["file"]}
    exec(compile(job["code"], job["file"], "exec"), names)  # noqa: S102 - the model is the job
    result = names["model"](Dbt(job, session), session)
    if result is None:
        raise TypeError("model() must return a DuckDB relation, or a pandas, Polars or Arrow table")
    if isinstance(result, duckdb.DuckDBPyRelation):
        result.create_view("pintail_returned")
    else:
        session.register("pintail_returned", result)
    for step in job["session"]["store"]:
        run_step(session, step)
    session.close()


def main() -> int:
    job = json.load(sys.stdin.buffer)
    try:
        run(job)
    except Exception as error:  # noqa: BLE001 - a model may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == job["file"]]
        if isinstance(error, SyntaxError):
            lines.append(error.lineno)
        failure = {
            "message": f"{type(error).__name__}: {error}",
            "line": lines[-1] if lines else None,
        }
        Path(sys.argv[1]).write_text(json.dumps(failure), encoding="utf-8")
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

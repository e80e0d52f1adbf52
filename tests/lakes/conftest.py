"""The servers that the tests need, all on loopback. One that cannot start fails its tests."""

import os
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import pytest
from iceberg_catalog import IcebergCatalog
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.test import Client

from project import Fields, Project

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--program", type=Path, required=True, help="the pintail under test")
    parser.addoption("--library", type=Path, required=True, help="the folder of libduckdb")


@pytest.fixture(scope="session")
def extensions(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder in which DuckDB finds those of the `duckdb-extension-*` packages installed."""
    folder = tmp_path_factory.mktemp("extensions")
    version = f"v{duckdb.__version__}"
    [(platform,)] = duckdb.execute("pragma platform").fetchall()
    installed = folder / version / platform
    installed.mkdir(parents=True)
    packages = Path(sysconfig.get_path("purelib"))
    for file in packages.glob(f"duckdb_extension_*/extensions/{version}/*.duckdb_extension"):
        (installed / file.name).symlink_to(file)
    return folder


@pytest.fixture
def project(tmp_path: Path, extensions: Path, pytestconfig: pytest.Config) -> Project:
    program, library = (pytestconfig.getoption(name).resolve() for name in ("program", "library"))
    made = Project(tmp_path, program, library, extensions)
    made.write({"dbt_project.yml": "name: pond\nprofile: pond\nmodels: {+materialized: table}\n"})
    assert f"DuckDB v{duckdb.__version__}" in made.run("--version")
    return made


@contextmanager
def serving(app: Any) -> Iterator[str]:
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture
def bucket() -> str:
    return uuid4().hex


@pytest.fixture
def s3_secret(bucket: str) -> Iterator[Fields]:
    """For moto's S3, which has `bucket` and refuses to give its files to a stranger."""
    app = DomainDispatcherApplication(create_backend_app)
    Client(create_backend_app("s3")).put(f"/{bucket}")
    with serving(app) as address:
        yield {
            "type": "s3",
            "key_id": "test",
            "secret": "open-sesame",
            "region": "us-east-1",
            "endpoint": address,
            "url_style": "path",
            "use_ssl": False,
        }


@pytest.fixture
def iceberg(tmp_path: Path) -> Iterator[Fields]:
    """An entry for `attach`."""
    with serving(IcebergCatalog(tmp_path / "warehouse").app) as address:
        options = {"endpoint": f"http://{address}", "authorization_type": "none"}
        yield {"path": "warehouse", "alias": "lake", "type": "iceberg", "options": options}


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[str]:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    pg_ctl = shutil.which("pg_ctl") or (debian[-1] if debian else None)
    assert pg_ctl, "install PostgreSQL, or leave its tests out with ARGS='-k \"not postgres\"'"
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments: str) -> None:
            command = [pg_ctl, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        control("initdb", "-o", "--username=pond --auth=trust --no-sync")
        control("start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        yield f"host=127.0.0.1 port={port} user=pond"
        control("stop", "-m", "immediate")


@pytest.fixture
def postgres(postgres_server: str, extensions: Path) -> str:
    """The connection string of a new database."""
    name = f"test_{uuid4().hex}"
    offline = {"extension_directory": str(extensions), "autoinstall_known_extensions": "false"}
    with duckdb.connect(config={**offline}) as session:
        session.execute(f"attach '{postgres_server} dbname=postgres' as pg (type postgres)")
        session.execute(
            f"call postgres_execute('pg', 'create database {name}', use_transaction = false)"
        )
    return f"{postgres_server} dbname={name}"

"""As much of Iceberg's REST catalog as DuckDB calls. PyIceberg applies each commit."""

import json
from pathlib import Path
from typing import Any
from uuid import uuid4

from flask import Flask, Response, abort, jsonify, request
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableRequest
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

Body = dict[str, Any]
TABLES = "/v1/namespaces/<namespace>/tables"


class IcebergCatalog:
    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse
        self.namespaces: set[str] = set()
        self.tables: dict[tuple[str, str], TableMetadata] = {}
        # Made within a transaction, and seen by nobody until it commits.
        self.staged: dict[tuple[str, str], TableMetadata] = {}
        self.app = Flask(__name__)
        self.app.get("/v1/config")(self.config)
        self.app.get("/v1/namespaces")(self.list_namespaces)
        self.app.post("/v1/namespaces")(self.create_namespace)
        self.app.get("/v1/namespaces/<namespace>")(self.load_namespace)
        self.app.get(TABLES)(self.list_tables)
        self.app.post(TABLES)(self.create_table)
        self.app.get(TABLES + "/<name>")(self.load_table)
        self.app.post(TABLES + "/<name>")(self.commit_table)
        self.app.delete(TABLES + "/<name>")(self.drop_table)
        self.app.post("/v1/tables/rename")(self.rename_table)
        self.app.post("/v1/transactions/commit")(self.commit_transaction)

    def config(self) -> Body:
        return {"defaults": {}, "overrides": {}}

    def list_namespaces(self) -> Body:
        names = [] if "parent" in request.args else sorted(self.namespaces)
        return {"namespaces": [[name] for name in names]}

    def create_namespace(self) -> Body:
        [name] = request.get_json(force=True)["namespace"]
        self.namespaces.add(name)
        return self.load_namespace(name)

    def load_namespace(self, namespace: str) -> Body:
        if namespace not in self.namespaces:
            refuse(404, "NoSuchNamespaceException")
        return {"namespace": [namespace], "properties": {}}

    def list_tables(self, namespace: str) -> Body:
        names = [name for owner, name in list(self.tables) if owner == namespace]
        return {"identifiers": [{"namespace": [namespace], "name": name} for name in names]}

    def create_table(self, namespace: str) -> Body:
        body = request.get_json(force=True)
        key = (namespace, body["name"])
        if key in self.tables:
            refuse(409, "AlreadyExistsException")
        location = self.warehouse / uuid4().hex
        for folder in ("data", "metadata"):
            (location / folder).mkdir(parents=True)
        metadata = new_table_metadata(
            Schema.model_validate(body["schema"]),
            PartitionSpec.model_validate(body.get("partition-spec", {})),
            UNSORTED_SORT_ORDER,
            str(location),
            body.get("properties", {}),
        )
        (self.staged if body.get("stage-create") else self.tables)[key] = metadata
        return described(metadata)

    def load_table(self, namespace: str, name: str) -> Body:
        if (namespace, name) not in self.tables:
            refuse(404, "NoSuchTableException")
        return described(self.tables[namespace, name])

    def commit_table(self, namespace: str, name: str) -> Body:
        identifier = {"namespace": [namespace], "name": name}
        self.apply({**request.get_json(force=True), "identifier": identifier})
        return self.load_table(namespace, name)

    def commit_transaction(self) -> Response:
        for change in request.get_json(force=True)["table-changes"]:
            self.apply(change)
        return Response(status=204)

    def apply(self, change: Body) -> None:
        key = key_of(change["identifier"])
        commit = CommitTableRequest.model_validate(change)
        for requirement in commit.requirements:
            requirement.validate(self.tables.get(key))
        updates = commit.updates
        if key in self.tables:
            metadata = self.tables[key]
        else:
            metadata = self.staged.pop(key)
            # The other updates repeat what it was staged with.
            updates = tuple(update for update in updates if "snapshot" in update.action)
        self.tables[key] = update_table_metadata(metadata, updates)

    def drop_table(self, namespace: str, name: str) -> Response:
        self.load_table(namespace, name)
        del self.tables[namespace, name]
        return Response(status=204)

    def rename_table(self) -> Response:
        body = request.get_json(force=True)
        if key_of(body["destination"]) in self.tables:
            refuse(409, "AlreadyExistsException")
        self.tables[key_of(body["destination"])] = self.tables.pop(key_of(body["source"]))
        return Response(status=204)


def key_of(identifier: Body) -> tuple[str, str]:
    return identifier["namespace"][0], identifier["name"]


def described(metadata: TableMetadata) -> Body:
    file = Path(metadata.location) / "metadata" / f"{uuid4()}.metadata.json"
    text = metadata.model_dump_json()
    file.write_text(text)
    return {"metadata-location": str(file), "metadata": json.loads(text), "config": {}}


def refuse(code: int, kind: str) -> None:
    response = jsonify(error={"message": kind, "type": kind, "code": code})
    response.status_code = code
    abort(response)

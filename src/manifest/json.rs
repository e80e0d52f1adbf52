//! A node in the shape that dbt's manifest schema gives it.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::compiled::Compiled;
use super::details::Details;
use super::keys::{ConfigKey, defaults};
use super::node::{ColumnInfo, Kind, Node, Ref};
use crate::{Json, JsonMap};

pub struct NodeJson<'n> {
    pub node: &'n Node,
    /// Its SQL and the folder for artifacts, once it has been compiled.
    pub compiled: Option<(&'n Compiled, &'n str)>,
}

impl Node {
    pub fn to_json(&self) -> Json {
        serde_json::to_value(NodeJson { node: self, compiled: None }).unwrap_or_default()
    }
}

const NONE: Option<()> = None;
const EMPTY: [(); 0] = [];

/// Writes the entries of a mapping.
macro_rules! entries {
    ($map:ident; $($key:literal: $value:expr),* $(,)?) => { $($map.serialize_entry($key, &$value)?;)* };
}

/// Serializes what a function yields as a mapping, without collecting it first.
struct MapOf<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = (K, V)>, K: Serialize, V: Serialize> Serialize for MapOf<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map((self.0)())
    }
}

#[derive(serde::Serialize)]
struct Checksum<'c> {
    name: &'c str,
    checksum: &'c str,
}

#[derive(serde::Serialize)]
struct DependsOn<'d> {
    macros: Vec<&'d std::sync::Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<&'d [std::sync::Arc<str>]>,
}

#[derive(serde::Serialize)]
struct RefArgs<'r> {
    name: &'r str,
    package: &'r Option<String>,
    version: &'r Option<Json>,
}

#[derive(serde::Serialize)]
struct TestMetadata<'t> {
    name: &'t str,
    kwargs: &'t JsonMap,
    namespace: &'t Option<String>,
}

#[derive(serde::Serialize)]
struct Contract {
    enforced: bool,
    alias_types: bool,
    checksum: Option<()>,
}

impl Serialize for NodeJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node = self.node;
        let mut map = serializer.serialize_map(None)?;
        entries!(map;
            "name": node.name, "resource_type": node.kind.name(), "package_name": node.package, "path": node.path,
            "original_file_path": node.file, "unique_id": node.id, "fqn": node.fqn, "description": node.description,
            "config": node.config, "created_at": 0.0,
        );
        if node.kind != Kind::UnitTest {
            entries!(map; "unrendered_config": MapOf(|| node.config.unrendered()));
        }
        if node.kind != Kind::Source {
            let nodes = (node.kind != Kind::Seed).then_some(&node.depends_on[..]);
            let late = self
                .compiled
                .iter()
                .flat_map(|(compiled, _)| &compiled.reads.direct_macros)
                .filter(|id| !node.macros.contains(id));
            entries!(map; "depends_on": DependsOn { macros: node.macros.iter().chain(late).collect(), nodes });
        }
        match node.kind {
            Kind::UnitTest => {
                entries!(map; "checksum": node.checksum.as_ref().map(|(_, sum)| sum), "schema": node.schema);
            }
            Kind::Source => self.source_entries(&mut map)?,
            Kind::Exposure | Kind::Metric | Kind::SemanticModel | Kind::SavedQuery => {
                self.consumer_entries(&mut map)?
            }
            _ => self.buildable_entries(&mut map)?,
        }
        self.detail_entries(&mut map)?;
        map.end()
    }
}

impl NodeJson<'_> {
    fn relation_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let node = self.node;
        entries!(map;
            "database": Some(&node.database).filter(|name| !name.is_empty()), "schema": node.schema,
            "relation_name": node.relation_name, "tags": node.tags, "meta": node.config.value(ConfigKey::Meta),
            "columns": MapOf(|| node.columns.iter().map(|column| (&column.name, column))),
            "patch_path": node.patch_path, "doc_blocks": node.doc_blocks,
        );
        Ok(())
    }

    fn source_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let node = self.node;
        let config = &self.node.config;
        self.relation_entries(map)?;
        entries!(map; "source_name": node.source().map(|source| &source.name));
        entries!(map;
            "identifier": node.alias, "freshness": config.value(ConfigKey::Freshness),
            "loaded_at_field": config.value(ConfigKey::LoadedAtField), "loaded_at_query": config.value(ConfigKey::LoadedAtQuery),
        );
        Ok(())
    }

    /// For what only reads the project: exposures and the semantic layer.
    fn consumer_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let node = self.node;
        self.ref_entries(map)?;
        if node.kind != Kind::Exposure {
            entries!(map; "group": node.config.value(ConfigKey::Group));
        }
        if node.kind != Kind::SemanticModel {
            entries!(map; "tags": node.tags);
        }
        if matches!(node.kind, Kind::Exposure | Kind::Metric) {
            entries!(map; "meta": node.config.value(ConfigKey::Meta));
        }
        Ok(())
    }

    fn ref_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let mut refs = Vec::new();
        let mut sources = Vec::new();
        let mut metrics = Vec::new();
        for (wanted, _) in &self.node.refs {
            match wanted {
                Ref::Node { package, name, version } => {
                    refs.push(RefArgs { name, package, version })
                }
                Ref::Source { source, table } => sources.push([source, table]),
                Ref::Metric { name } => metrics.push([name]),
                Ref::SemanticModel { .. } => {}
            }
        }
        entries!(map; "refs": refs);
        if !matches!(self.node.kind, Kind::SemanticModel | Kind::SavedQuery) {
            entries!(map; "sources": sources, "metrics": metrics);
        }
        Ok(())
    }

    fn buildable_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let node = self.node;
        let config = &self.node.config;
        let (name, checksum) =
            node.checksum.as_ref().map_or(("none", ""), |(name, sum)| (name, sum));
        let docs =
            config.get(ConfigKey::Docs).unwrap_or(&defaults(Kind::Model)[ConfigKey::Docs.name()]);
        self.relation_entries(map)?;
        entries!(map;
            "alias": node.alias, "checksum": Checksum { name, checksum }, "group": node.group(), "docs": docs,
            "build_path": NONE, "raw_code": node.code.text(),
        );
        if node.kind == Kind::Seed {
            return Ok(());
        }
        self.ref_entries(map)?;
        let alias_types = config.value(ConfigKey::Contract)["alias_types"] != false;
        entries!(map;
            "language": if node.is_python() { "python" } else { "sql" }, "functions": EMPTY,
            "contract": Contract { enforced: config.has_contract(), alias_types, checksum: None },
            "compiled_path": self.compiled.map(|(_, folder)| format!("{folder}/compiled/{}", node.output_path())),
        );
        if let Some((compiled, _)) = self.compiled {
            entries!(map; "compiled": true, "compiled_code": compiled.sql(), "extra_ctes_injected": true, "extra_ctes": EMPTY);
        }
        if node.kind == Kind::Model {
            let version = node.version();
            entries!(map;
                "access": config.value(ConfigKey::Access), "version": version.map(|version| &version.this),
                "latest_version": version.map(|version| &version.latest),
            );
            // Packages tell none from undefined.
            let model = node.model();
            entries!(map;
                "deprecation_date": model.map(|model| &model.deprecation_date),
                "time_spine": model.map(|model| &model.time_spine), "constraints": node.table_constraints(),
            );
        }
        Ok(())
    }

    fn detail_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        match &self.node.details {
            Details::None | Details::Model(_) => {}
            Details::Seed { root_path } => map.serialize_entry("root_path", root_path)?,
            Details::Hook { index } => map.serialize_entry("index", index)?,
            Details::GenericTest(test) => {
                entries!(map;
                    "column_name": test.column, "file_key_name": test.file_key, "attached_node": test.attached,
                    "test_metadata": TestMetadata { name: &test.name, kwargs: &test.kwargs, namespace: &test.namespace },
                );
            }
            Details::Source(source) => {
                entries!(map;
                    "source_description": source.description, "source_meta": source.meta, "loader": source.loader,
                    "external": source.external, "quoting": source.quoting,
                    "unrendered_database": source.unrendered_database, "unrendered_schema": source.unrendered_schema,
                );
            }
            Details::UnitTest(test) => {
                entries!(map;
                    "model": test.model, "given": test.given, "expect": test.expect, "overrides": test.overrides,
                    "version": test.version,
                );
            }
            Details::Exposure(exposure) => {
                entries!(map;
                    "type": exposure.kind, "owner": exposure.owner, "label": exposure.label,
                    "maturity": exposure.maturity, "url": exposure.url,
                );
            }
            Details::Semantic(body) => {
                body.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?
            }
        }
        Ok(())
    }
}

#[derive(serde::Serialize)]
struct ColumnConfig<'c> {
    meta: &'c JsonMap,
    tags: &'c [String],
}

impl Serialize for ColumnInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entries!(map;
            "name": self.name, "description": self.description, "meta": self.meta, "data_type": self.data_type,
            "constraints": self.constraints, "quote": self.quote, "tags": self.tags,
            "config": ColumnConfig { meta: &self.meta, tags: &self.tags }, "doc_blocks": self.doc_blocks,
            "granularity": self.granularity,
        );
        for key in ["dimension", "entity"].into_iter().filter(|key| !self.extra.contains_key(*key))
        {
            map.serialize_entry(key, &NONE)?;
        }
        self.extra.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

//! Artifacts of an earlier run, dbt's or ours, and what has changed since.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::context::Macros;
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{Kind, Layer, Node};
use crate::{HashMap, HashSet, Json, JsonMap, bail};

/// Each file is read when it is first needed.
pub struct SavedState {
    pub folder: PathBuf,
    /// Where this invocation's own artifacts are.
    current: PathBuf,
    manifest: OnceLock<Result<SavedManifest>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SavedNode {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub alias: Option<String>,
    pub relation_name: Option<String>,
    fqn: Vec<String>,
    raw_code: String,
    checksum: Json,
    description: String,
    unrendered_config: JsonMap,
    pub(super) name: String,
    pub(super) columns: HashMap<String, SavedColumn>,
    pub(super) config: SavedConfig,
    pub(super) contract: Json,
    pub(super) constraints: Vec<Json>,
    pub(super) deprecation_date: Option<String>,
    pub(super) version: Json,
    access: Json,
    latest_version: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SavedColumn {
    description: String,
    pub data_type: Option<String>,
    pub constraints: Vec<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SavedConfig {
    pub materialized: Option<String>,
}

struct SavedManifest {
    nodes: HashMap<String, SavedNode>,
    /// Sources, exposures and the rest, whole.
    others: HashMap<String, Json>,
    macros: HashMap<String, SavedMacro>,
}

#[derive(Deserialize)]
struct SavedMacro {
    macro_sql: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sections<'s> {
    #[serde(borrow)]
    nodes: Option<HashMap<String, &'s RawValue>>,
    macros: HashMap<String, SavedMacro>,
    sources: JsonMap,
    exposures: JsonMap,
    metrics: JsonMap,
    semantic_models: JsonMap,
    saved_queries: JsonMap,
    unit_tests: JsonMap,
}

const WHAT_STATE_IS: &str = "--state names a folder of saved artifacts";

fn read_file(path: &Path) -> Result<String> {
    std::fs::read_to_string(path)
        .map_err(|error| Diagnostic::io("read", path, &error).hint(WHAT_STATE_IS))
}

fn malformed(path: &Path, error: &serde_json::Error) -> Diagnostic {
    Diagnostic::error(format!("{} is not an artifact of dbt's: {error}", path.display()))
}

pub fn read_artifact<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_file(path)?).map_err(|error| malformed(path, &error))
}

/// Among the arguments in `run_results.json`, from when a command starts to write until it ends.
pub const UNFINISHED: &str = "unfinished";

/// `if_missing` is the hint for a file that cannot be read.
pub fn read_run_results(folder: &Path, if_missing: &str) -> Result<Json> {
    let path = folder.join("run_results.json");
    let results: Json = read_artifact(&path).map_err(|error| error.hint(if_missing))?;
    if results["args"][UNFINISHED] == true {
        let which = results["args"]["which"].as_str().unwrap_or_default();
        let error = Diagnostic::error(format!(
            "{} is of a `{which}` that was killed or is still running, and has no results",
            path.display()
        ));
        return Err(error.hint("run that command again"));
    }
    Ok(results)
}

impl SavedState {
    pub fn new(folder: PathBuf, current: PathBuf) -> SavedState {
        SavedState { folder, current, manifest: OnceLock::new() }
    }

    fn manifest(&self) -> Result<&SavedManifest> {
        let read = || {
            let path = self.folder.join("manifest.json");
            let text = read_file(&path)?;
            let all: Sections =
                serde_json::from_str(&text).map_err(|error| malformed(&path, &error))?;
            let Some(nodes) = all.nodes else {
                bail!("{} is no manifest: it has no `nodes`", path.display())
            };
            let nodes =
                nodes.into_par_iter().map(|(id, raw)| Ok((id, serde_json::from_str(raw.get())?)));
            let nodes = nodes
                .collect::<serde_json::Result<_>>()
                .map_err(|error| malformed(&path, &error))?;
            let others = [
                all.sources,
                all.exposures,
                all.metrics,
                all.semantic_models,
                all.saved_queries,
                all.unit_tests,
            ];
            Ok(SavedManifest {
                nodes,
                others: others.into_iter().flatten().collect(),
                macros: all.macros,
            })
        };
        self.manifest.get_or_init(read).as_ref().map_err(Diagnostic::clone)
    }

    pub fn nodes(&self) -> Result<&HashMap<String, SavedNode>> {
        Ok(&self.manifest()?.nodes)
    }

    pub(super) fn statuses(&self) -> Result<HashMap<String, String>> {
        Ok(field_by_id(&read_run_results(&self.folder, WHAT_STATE_IS)?, "status"))
    }

    /// The sources that have been loaded since the saved `sources.json` was written.
    pub(super) fn fresher_sources(&self) -> Result<Vec<String>> {
        let loaded = |folder: &Path| {
            read_artifact(&folder.join("sources.json"))
                .map(|all| field_by_id(&all, "max_loaded_at"))
        };
        let (before, now) = (loaded(&self.folder)?, loaded(&self.current)?);
        let time = crate::invocation::parse_time;
        Ok(now
            .into_iter()
            .filter(|(id, at)| before.get(id).is_none_or(|earlier| time(at) > time(earlier)))
            .map(|(id, _)| id)
            .collect())
    }
}

fn field_by_id(artifact: &Json, field: &str) -> HashMap<String, String> {
    let pair = |result: &Json| {
        Some((result["unique_id"].as_str()?.to_owned(), result[field].as_str()?.to_owned()))
    };
    artifact["results"].as_array().into_iter().flatten().filter_map(pair).collect()
}

pub(super) struct Comparison<'c> {
    saved: &'c SavedManifest,
    /// The macros that have changed, and those that call them.
    changed_macros: HashSet<Arc<str>>,
    wanted: &'c str,
}

const ASPECTS: [&str; 6] =
    ["body", "configs", "relation", "persisted_descriptions", "macros", "contract"];
const NAMING: [&str; 3] = ["database", "schema", "alias"];

impl<'c> Comparison<'c> {
    pub fn new(state: &'c SavedState, macros: &Macros, wanted: &'c str) -> Result<Comparison<'c>> {
        let is_aspect =
            wanted.strip_prefix("modified.").is_some_and(|aspect| ASPECTS.contains(&aspect));
        if !is_aspect && !matches!(wanted, "new" | "old" | "modified" | "unmodified") {
            bail!(
                "`state` is new, old, modified, unmodified, or modified.{{{}}}, not `{wanted}`",
                ASPECTS.join(",")
            );
        }
        let saved = state.manifest()?;
        // Ours differ from dbt's in their text, and no edit to a project changes them.
        let own = || macros.all().iter().filter(|info| !info.is_built_in());
        let is_edited = |id: &str, text: &str| {
            saved.macros.get(id).is_none_or(|old| old.macro_sql.trim() != text.trim())
        };
        let mut changed: HashSet<_> = own()
            .filter(|m| is_edited(&m.id, m.definition.whole.text()))
            .map(|m| m.id.clone())
            .collect();
        loop {
            let calls_changed = own().filter(|m| {
                !changed.contains(&m.id)
                    && macros.called_by(m).iter().any(|id| changed.contains(id))
            });
            let callers: Vec<_> = calls_changed.map(|info| info.id.clone()).collect();
            if callers.is_empty() {
                return Ok(Comparison { saved, changed_macros: changed, wanted });
            }
            changed.extend(callers);
        }
    }

    pub fn selects(&self, node: &Node) -> bool {
        let (old, other) = (self.saved.nodes.get(&*node.id), self.saved.others.get(&*node.id));
        let is_new = old.is_none() && other.is_none();
        let is_modified = || match (old, other) {
            (Some(old), _) => {
                ASPECTS.iter().any(|aspect| self.differs(node, old, aspect))
                    || is_otherwise_changed(node, old)
            }
            (_, Some(old)) => is_redeclared(node, old),
            _ => true,
        };
        match (self.wanted, self.wanted.strip_prefix("modified.")) {
            (_, Some("macros")) => node.macros.iter().any(|id| self.changed_macros.contains(id)),
            (_, Some(aspect)) if node.kind.section() == "nodes" => {
                old.is_none_or(|old| self.differs(node, old, aspect))
            }
            (_, Some(aspect)) => {
                node.kind == Kind::Source
                    && other.is_none_or(|old| match aspect {
                        "relation" => differs_in(
                            "identifier unrendered_database unrendered_schema",
                            node,
                            old,
                        ),
                        "configs" => has_other_config(node, old),
                        _ => false,
                    })
            }
            ("new", _) => is_new,
            ("old", _) => !is_new,
            ("modified", _) => is_modified(),
            _ => !is_modified(),
        }
    }

    fn differs(&self, node: &Node, old: &SavedNode, aspect: &str) -> bool {
        let persists = |part: &str| node.config.value("persist_docs")[part] == true;
        let has_changed_column = |differs: fn(&crate::manifest::Column, &SavedColumn) -> bool| {
            node.columns.len() != old.columns.len()
                || node
                    .columns
                    .iter()
                    .any(|new| old.columns.get(&new.name).is_none_or(|old| differs(new, old)))
        };
        match aspect {
            "body" if node.kind == Kind::Seed => {
                node.checksum.as_ref().is_none_or(|(_, sum)| old.checksum["checksum"] != **sum)
            }
            "body" => {
                node.generic_test().is_none() && !node.code.text().lines().eq(old.raw_code.lines())
            }
            "configs" => config_keys(node, &old.unrendered_config).any(|key| {
                !NAMING.contains(&key)
                    && !matches!(key, "tags" | "group")
                    && is_reconfigured(node, key, &old.unrendered_config, &old.raw_code)
            }),
            "relation" => NAMING
                .iter()
                .any(|key| is_reconfigured(node, key, &old.unrendered_config, &old.raw_code)),
            "persisted_descriptions" => {
                (persists("relation") && node.description.trim() != old.description.trim())
                    || (persists("columns")
                        && has_changed_column(|new, old| {
                            new.description.trim() != old.description.trim()
                        }))
            }
            "macros" => node.macros.iter().any(|id| self.changed_macros.contains(id)),
            _ if node.kind != Kind::Model => false,
            _ if node.config.has_contract() != (old.contract["enforced"] == true) => true,
            _ => {
                node.config.has_contract()
                    && (!same_constraints(node.table_constraints(), &old.constraints)
                        || has_changed_column(|new, old| {
                            new.data_type != old.data_type
                                || !same_constraints(&new.constraints, &old.constraints)
                        }))
            }
        }
    }
}

fn same_constraints(new: &[Json], old: &[Json]) -> bool {
    new.len() == old.len() && new.iter().zip(old).all(|(new, old)| same_constraint(new, old))
}

/// `to` aside, which dbt overwrites with a relation's name once it has compiled the model.
pub(super) fn same_constraint(new: &Json, old: &Json) -> bool {
    ["type", "name", "expression", "columns", "to_columns"].iter().all(|key| new[key] == old[key])
}

fn is_otherwise_changed(node: &Node, old: &SavedNode) -> bool {
    let latest = node.version().map_or(&Json::Null, |version| &version.latest);
    node.fqn != old.fqn
        || (node.kind == Kind::Model
            && (*node.config.value("access") != old.access || *latest != old.latest_version))
}

fn config_keys<'k>(node: &'k Node, old: &'k JsonMap) -> impl Iterator<Item = &'k str> {
    node.config
        .settings()
        .iter()
        .map(|setting| setting.key.as_str())
        .chain(old.keys().map(String::as_str))
}

/// Whether someone has edited this config. A value that only comes out differently for another
/// target, from the same text, has not been edited.
fn is_reconfigured(node: &Node, key: &str, old: &JsonMap, old_code: &str) -> bool {
    let is_same_code = || node.generic_test().is_none() && node.code.text() == old_code;
    // dbt keeps a hook under each spelling that a project uses.
    let spellings = [key.replace("_hook", "-hook"), key.replace("-hook", "_hook")];
    let before =
        || spellings.iter().filter_map(|key| old.get(key)).filter(|value| !value.is_null());
    let is_blank = |value: &Json| {
        value.as_object().is_some_and(JsonMap::is_empty)
            || value.as_array().is_some_and(Vec::is_empty)
    };
    match node.config.origin(&spellings[0]) {
        Some(setting)
            if setting.layer == Layer::Code
                && (is_same_code() || node.generic_test().is_some()) =>
        {
            false
        }
        Some(setting) => {
            let as_list = |value: &Json| {
                if value.is_array() { value.clone() } else { Json::Array(vec![value.clone()]) }
            };
            let is_same = |value: &Json| {
                before().any(|before| as_list(before) == as_list(value))
                    || (before().next().is_none() && (value.is_null() || is_blank(value)))
            };
            !is_same(&setting.value)
                && !setting.written.as_ref().is_some_and(is_same)
                && !is_same(node.config.value(key))
        }
        None => {
            before().any(|before| !is_blank(before)) && !(is_same_code() && old_code.contains(key))
        }
    }
}

/// For what has no code: whether its declaration says something else now.
fn is_redeclared(node: &Node, old: &Json) -> bool {
    let keys = match node.kind {
        Kind::Source => {
            "fqn identifier unrendered_database unrendered_schema quoting freshness loaded_at_field external"
        }
        Kind::UnitTest => "given expect overrides",
        Kind::Exposure => "fqn type owner maturity url description label refs sources",
        Kind::Metric => "type type_params filter description label",
        Kind::SemanticModel => {
            "model description defaults entities dimensions measures primary_entity"
        }
        _ => "query_params description label",
    };
    differs_in(keys, node, old) || has_other_config(node, old)
}

fn differs_in(keys: &str, node: &Node, old: &Json) -> bool {
    let new = node.to_json();
    keys.split(' ').any(|key| !says_the_same(&new[key], &old[key]))
}

fn has_other_config(node: &Node, old: &Json) -> bool {
    let config = old["unrendered_config"].as_object().cloned().unwrap_or_default();
    let is_compared =
        |key: &&str| !matches!(*key, "tags" | "freshness" | "meta") && node.kind != Kind::UnitTest;
    config_keys(node, &config)
        .filter(is_compared)
        .any(|key| is_reconfigured(node, key, &config, "-"))
}

/// Equal, but for what one side spells out as a default and the other leaves unsaid.
fn says_the_same(new: &Json, old: &Json) -> bool {
    match (new, old) {
        (Json::Object(fields), Json::Object(_)) => fields
            .iter()
            .all(|(key, value)| key == "input_measures" || says_the_same(value, &old[key])),
        (Json::Array(new), Json::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| says_the_same(new, old))
        }
        (Json::String(new), Json::String(old)) => new.trim() == old.trim(),
        (Json::String(text), Json::Null) => text.is_empty(),
        (Json::Array(items), Json::Null) => items.is_empty(),
        _ => new == old,
    }
}

//! What must hold of each node, and of the project as a whole, before anything is built.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::context::Globals;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::manifest::{Kind, Layer, Manifest, Node, Setting};
use crate::{HashMap, Json};

/// Configs that mean something only on a warehouse.
const FOR_WAREHOUSES: &str = "grants cluster_by clustered_by partition_by transient secure copy_grants query_tag \
    snowflake_warehouse automatic_clustering target_lag bind dist sort sort_type backup unlogged file_format location_root \
    buckets tblproperties liquid_clustered_by labels kms_key_name hours_to_expiration require_partition_filter \
    partition_expiration_days partitions tmp_relation_type";
/// Configs of dbt-duckdb that pintail does not act on, each with what happens instead.
const NOT_HONOURED: [(&str, &str); 7] = [
    ("partitioned_by", "set a DuckLake table's partitioning in a post-hook"),
    ("sorted_by", "set a DuckLake table's order in a post-hook"),
    ("sort_by", "set a DuckLake table's order in a post-hook"),
    ("table_properties", "override `create_table_as` to add them"),
    ("concurrent_batches", "batches run one after another, each on all of DuckDB's threads"),
    ("packages", "a Python model runs in your own environment, as it is"),
    ("submission_method", "a Python model runs in your own environment"),
];

/// Also settles the configs that follow from others.
pub fn node(node: &mut Node) -> Result<()> {
    if node.kind.is_refable() {
        keep_folder_values(node);
    }
    if node.kind == Kind::Test {
        match (node.config.text("store_failures_as"), node.config.flag("store_failures")) {
            (Some(kind), _) => node.config.set("store_failures", (kind != "ephemeral").into()),
            (None, Some(stores)) => node
                .config
                .set("store_failures_as", if stores { "table" } else { "ephemeral" }.into()),
            (None, None) => {}
        }
    }
    if !node.config.is_enabled() {
        return Ok(());
    }
    let config = &node.config;
    let needs = |key: &str, because: &str, owner: &str| match config.value(key) {
        Json::Null => Err(config.error(because, format!("{owner} needs `{key}`")).at(&node.place)),
        _ => Ok(()),
    };
    if node.kind == Kind::Snapshot {
        needs("strategy", "unique_key", "a snapshot")?;
        needs("unique_key", "strategy", "a snapshot")?;
        match config.text("strategy") {
            Some("timestamp") => needs("updated_at", "strategy", "the timestamp strategy")?,
            Some("check") => needs("check_cols", "strategy", "the check strategy")?,
            _ => {}
        }
        if config.text("check_cols").is_some_and(|columns| columns != "all") {
            return Err(config.error("check_cols", "`check_cols` is `all` or a list of columns"));
        }
    }
    if node.is_microbatch() {
        ["event_time", "begin", "batch_size"]
            .into_iter()
            .try_for_each(|key| needs(key, "incremental_strategy", "a microbatch model"))?;
        if !matches!(config.text("batch_size"), Some("hour" | "day" | "month" | "year")) {
            return Err(config.error("batch_size", "`batch_size` is hour, day, month or year"));
        }
    }
    if node.is_incremental()
        && config.has_contract()
        && !matches!(config.text("on_schema_change"), Some("append_new_columns" | "fail"))
    {
        return Err(config.error("contract", "an incremental model with a contract needs `on_schema_change`: append_new_columns or fail"));
    }
    Ok(())
}

/// As in dbt, a node's own none does not unset one of dbt's configs that its folder gives, except
/// those that name it.
fn keep_folder_values(node: &mut Node) {
    let config = &node.config;
    let is_unset = |setting: &&Arc<Setting>| {
        let key = setting.key.as_str();
        setting.value.is_null()
            && setting.layer != Layer::Project
            && config.value(key).is_null()
            && !matches!(key, "database" | "schema" | "alias")
            && !config.extras().any(|(extra, _)| extra == key)
    };
    let of_folder = |own: &Arc<Setting>| {
        let mut earlier = config.settings().iter().rev();
        earlier.find(|setting| setting.layer == Layer::Project && setting.key == own.key).cloned()
    };
    let kept: Vec<_> = config.settings().iter().filter(is_unset).filter_map(of_folder).collect();
    kept.iter().for_each(|setting| node.config.apply(setting));
}

pub fn whole_project(manifest: &Manifest, globals: &Globals, notes: &mut Diagnostics) {
    let (mut relations, mut names) = (HashMap::default(), HashMap::default());
    for node in manifest.nodes() {
        let writes = node.has_relation() || node.stores_failures(&globals.invocation.options);
        if let Some(first) =
            writes.then(|| relations.insert(node.relation().folded(), node)).flatten()
        {
            let message = format!(
                "`{}` and `{}` would both write {}",
                first.label(),
                node.label(),
                node.relation()
            );
            let place = |node: &Node| {
                node.config.origin("alias").map_or(&node.place, |setting| &setting.place).clone()
            };
            notes.push(
                Diagnostic::error(message)
                    .at(&place(node))
                    .also("the other", &place(first))
                    .hint("change one's `alias` or `schema`"),
            );
        } else if let Some(first) = node
            .kind
            .is_refable()
            .then(|| names.insert((&node.package, node.label()), node))
            .flatten()
        {
            let message = format!(
                "a {} and a {} are both named `{}`",
                first.kind.name(),
                node.kind.name(),
                node.name
            );
            notes.push(Diagnostic::error(message).at(&node.place).also("the other", &first.place));
        }
        if let Some(group) = node
            .config
            .text("group")
            .filter(|name| !manifest.groups.values().any(|group| group["name"] == *name))
        {
            let known = manifest.groups.values().filter_map(|group| group["name"].as_str());
            notes.push(
                node.config
                    .error("group", format!("there is no group `{group}`"))
                    .suggest(group, known),
            );
        }
        notes.0.extend(deprecation(node, globals));
    }
    if globals.target.is_duckdb() {
        name_what_is_not_honoured(manifest, notes);
    }
}

fn deprecation(node: &Node, globals: &Globals) -> Option<Diagnostic> {
    let date = node.extra.get("deprecation_date")?.as_str()?;
    let is_past =
        crate::invocation::parse_time(date).is_some_and(|date| date < globals.invocation.started);
    is_past.then(|| {
        Diagnostic::warning(
            "DeprecatedModel",
            format!("`{}` was to be retired on {date}", node.label()),
        )
        .at(&node.place)
    })
}

fn name_what_is_not_honoured(manifest: &Manifest, notes: &mut Diagnostics) {
    let (mut for_warehouses, mut said) = (BTreeSet::new(), BTreeSet::new());
    for setting in manifest
        .nodes()
        .iter()
        .filter(|node| node.kind != Kind::Test)
        .flat_map(|node| node.config.settings())
    {
        let key = setting.key.as_str();
        if matches!(&setting.value, Json::Null | Json::Bool(false)) || !said.insert(key) {
            continue;
        }
        if FOR_WAREHOUSES.split(' ').any(|known| known == key) {
            for_warehouses.insert(key);
        } else if let Some((_, instead)) = NOT_HONOURED.iter().find(|(known, _)| *known == key) {
            notes.push(
                Diagnostic::info(format!("`{key}` has no effect in pintail: {instead}"))
                    .at(&setting.place),
            );
        }
    }
    if !for_warehouses.is_empty() {
        let keys = for_warehouses.into_iter().collect::<Vec<_>>().join(", ");
        notes.push(Diagnostic::info(format!(
            "for a warehouse only, and without effect on DuckDB: {keys}"
        )));
    }
}

//! What an edit can change and a manifest in dbt's schema does not show. pintail's manifests carry it.

use std::collections::BTreeMap;

use std::io;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::context::declared_vars;
use crate::manifest::{Config, ConfigKey, Kind, Layer, Node};
use crate::parse::Parsed;
use crate::project::md5_hex;

/// The macro whose `meta` holds the digests.
pub const DIGESTS_MACRO: &str = "macro.dbt.pintail_state";

#[derive(Default, Serialize, Deserialize)]
pub struct Digests {
    /// For each package, the variables that project files declare for it.
    pub(super) vars: BTreeMap<String, BTreeMap<String, String>>,
    pub(super) search_orders: BTreeMap<String, Vec<String>>,
    /// By node: the config that is merged from several places, of which `unrendered_config` has only the last.
    pub(super) merged_configs: BTreeMap<String, String>,
    /// The seeds that dbt takes for too large to have a checksum.
    pub(super) large_seeds: BTreeMap<String, u32>,
}

impl Digests {
    pub fn of(parsed: &Parsed) -> Digests {
        let project = &parsed.globals.project;
        let nodes = parsed.manifest.nodes();
        let vars = project.packages.iter().map(|package| {
            let declared = declared_vars(package, project.root());
            let digests = declared
                .map(|entry| (entry.name.to_string(), md5_hex(&entry.value.to_value().repr())));
            (package.name.to_string(), digests.collect())
        });
        let large_seed = |node: &Node| {
            let ("path", _) = node.checksum.as_ref()? else { return None };
            let package = &project.packages[parsed.globals.package_index(&node.package)];
            let file = package.file_system.open(&package.root.join(&node.file)).ok()?;
            let mut reader = flate2::CrcReader::new(file);
            io::copy(&mut io::BufReader::with_capacity(1 << 18, &mut reader), &mut io::sink())
                .ok()?;
            Some(reader.crc().sum())
        };
        Digests {
            vars: vars.collect(),
            search_orders: parsed.globals.macros.search_orders().clone().into_iter().collect(),
            merged_configs: nodes
                .par_iter()
                .filter_map(|node| Some((merged_config(node)?, node)))
                .map(|(digest, node)| (node.id.to_string(), digest))
                .collect(),
            large_seeds: nodes
                .iter()
                .filter_map(|node| Some((large_seed(node)?, node)))
                .map(|(sum, node)| (node.id.to_string(), sum))
                .collect(),
        }
    }
}

/// Whether the node's config under `key` is merged from several places, and has a say in what is built.
pub(super) fn is_merged_and_compared(node: &Node, key: &str) -> bool {
    let has_location = || {
        node.config.value(ConfigKey::Meta).get("external_location").is_some()
            || node.config.get(ConfigKey::ExternalLocation).is_some()
    };
    match node.kind {
        Kind::Source => key == ConfigKey::Meta.name() && has_location(),
        kind => {
            kind.section() == "nodes" && key != ConfigKey::Tags.name() && Config::accumulates(key)
        }
    }
}

/// As it is written, so that it is the same for every target. What `config()` says is in the node's code.
fn merged_config(node: &Node) -> Option<String> {
    let settings = node.config.settings().iter();
    let merged = settings.filter(|setting| {
        setting.layer != Layer::Code && is_merged_and_compared(node, &setting.key)
    });
    let mut written: Vec<_> = merged
        .map(|setting| (&setting.key, setting.written.as_ref().unwrap_or(&setting.value)))
        .collect();
    written.sort_by_key(|(key, _)| *key);
    let text = |(key, value): &(&String, &crate::Json)| {
        let mut value = (*value).clone();
        value.sort_all_objects();
        format!("{key}={value};")
    };
    (!written.is_empty()).then(|| md5_hex(&written.iter().map(text).collect::<String>()))
}

//! Every node beside every target.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Environment;
use crate::manifest::Node;

pub struct Row<'r> {
    /// As one of the targets has it.
    pub node: &'r Arc<Node>,
    /// For each target, enabled or not. None where the target could not be resolved.
    pub cells: Vec<Option<&'r Arc<Node>>>,
}

impl Row<'_> {
    /// Whether the targets disagree on this.
    pub fn differs_in<T: PartialEq>(&self, aspect: impl Fn(&Node) -> T) -> bool {
        self.cells.iter().flatten().any(|node| aspect(node) != aspect(self.node))
    }
}

/// In the order of their folders and names.
pub fn rows<'r>(
    environments: &'r [Environment],
    is_wanted: &dyn Fn(&Node) -> bool,
) -> Vec<Row<'r>> {
    let mut by_id: BTreeMap<&str, Row> = BTreeMap::new();
    for (at, environment) in environments.iter().enumerate() {
        let Ok(parsed) = &environment.parsed else { continue };
        // The enabled come last: two files may share a name if only one is.
        for node in parsed
            .manifest
            .disabled
            .iter()
            .chain(parsed.manifest.nodes())
            .filter(|node| is_wanted(node))
        {
            by_id
                .entry(&node.id)
                .or_insert_with(|| Row { node, cells: vec![None; environments.len()] })
                .cells[at] = Some(node);
        }
    }
    let mut rows: Vec<Row> = by_id.into_values().collect();
    rows.sort_by_key(|row| &row.node.fqn);
    rows
}

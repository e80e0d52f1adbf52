//! Which nodes a save has made due.

use std::collections::BTreeSet;

use super::DataFiles;
use crate::commands::{ParsedProject, Selection};
use crate::diagnostic::Result;
use crate::graph::{NodeSet, SavedState, Spec, members};
use crate::manifest::{Kind, Materialization, Node};
use crate::project::{PROFILES_FILE, PROJECT_FILE};

/// What `--watch` has seen since its last build.
pub struct Changes {
    /// As of that build.
    pub(super) state: SavedState,
    /// The nodes that it failed or skipped.
    pub(super) unfinished: Vec<String>,
    pub(super) data: DataFiles,
    pub(super) saved_files: BTreeSet<String>,
}

impl Changes {
    /// What has changed, what lies below that, and what was left unfinished.
    pub fn affected(&self, selection: &Selection, project: &ParsedProject) -> Result<NodeSet> {
        let ParsedProject { parsed, dag, .. } = project;
        // Variables and the profile reach any node, in ways that no manifest records.
        let is_saved = |files: &[String]| files.iter().any(|file| self.saved_files.contains(file));
        let affects_all = is_saved(&[PROJECT_FILE, PROFILES_FILE].map(String::from))
            || is_saved(&self.data.databases);
        // With no manifest from an earlier build, everything is new.
        let spec = if self.state.nodes().is_ok() && !affects_all {
            Spec::from_arguments(&["state:modified".into()], &[])?
        } else {
            Spec::All
        };
        let mut changed =
            selection.selector(parsed, dag, Some(&self.state)).select_quietly(&spec)?;
        for (id, node) in parsed.manifest.iter() {
            let has_new_data = self.data.by_node.get(&node.id).is_some_and(|files| is_saved(files));
            if has_new_data || self.saved_files.iter().any(|file| reads(node, file)) {
                changed.insert(id.index());
            }
        }
        // What a project's hook sets up, any node may use.
        if members(&changed).any(|id| parsed.manifest[id].kind == Kind::Operation) {
            changed.insert_range(..);
        }
        let with_descendants = dag.with_descendants(&changed, usize::MAX);
        let unfinished = self.unfinished.iter().filter_map(|id| parsed.manifest.id_of(id));
        Ok(dag.set_of(members(&with_descendants).chain(unfinished)))
    }
}

fn reads(node: &Node, file: &str) -> bool {
    match node.kind {
        Kind::Source => {
            node.relation_name.as_ref().is_some_and(|location| names_file(location, file))
        }
        Kind::Test => node.generic_test().is_none() && node.file == file,
        kind if kind.is_refable() => {
            // An export names its own file, and would be built over and over.
            let is_export = node.materialized() == Materialization::External;
            node.file == file || (!is_export && node.code.text().contains(file))
        }
        _ => false,
    }
}

/// Whether a path or pattern in the SQL that reads a source takes in `file`.
fn names_file(location: &str, file: &str) -> bool {
    let matches = |text: &str| {
        let pattern = globset::Glob::new(text.trim_start_matches("./"));
        pattern.is_ok_and(|pattern| pattern.compile_matcher().is_match(file))
    };
    location.contains(file) || location.split(['\'', '"']).any(matches)
}

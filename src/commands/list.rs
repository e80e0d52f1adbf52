//! `ls` and `graph`.

use std::sync::Arc;

use super::{Job, ParsedProject};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Drawing, NodeSet, draw, members};
use crate::manifest::{Kind, Node};

/// In the order of their ids.
pub fn list<'p>(job: Job, project: &'p ParsedProject) -> Result<Vec<&'p Arc<Node>>> {
    let usual: Vec<Kind> = listable().filter(|kind| *kind != Kind::Analysis).collect();
    let selected = select(job, project, &usual)?;
    let mut nodes: Vec<_> = members(&selected).map(|id| &project.parsed.manifest[id]).collect();
    nodes.sort_by_key(|node| &node.id);
    if nodes.is_empty() {
        job.loader
            .invocation
            .warn(Diagnostic::warning("NoNodesSelected", "nothing is selected"))?;
    }
    Ok(nodes)
}

pub fn graph(job: Job, project: &ParsedProject, drawing: Drawing) -> Result<String> {
    let selected = select(job, project, job.command.kinds())?;
    Ok(draw(&project.parsed.manifest, &project.dag, &selected, drawing))
}

fn listable() -> impl Iterator<Item = Kind> {
    Kind::all().filter(|kind| !matches!(kind, Kind::Operation | Kind::Inline))
}

fn select(job: Job, project: &ParsedProject, usual: &[Kind]) -> Result<NodeSet> {
    let kinds = job.selection.kinds(usual, &listable().collect::<Vec<_>>())?;
    job.selection.nodes(job.loader, &project.parsed, &project.dag, &kinds)
}

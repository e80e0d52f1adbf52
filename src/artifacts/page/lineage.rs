//! The graph as one target builds it.

use indexmap::IndexSet;
use serde_json::json;

use super::content::Subjects;
use super::layout;
use crate::diagnostic::Result;
use crate::graph::Dag;
use crate::manifest::{Details, Kind, Node};
use crate::parse::Parsed;
use crate::{HashMap, Json};

/// A `Target` of `content.d.ts`.
pub fn target(name: &str, parsed: &Result<&Parsed, String>, subjects: &Subjects) -> Json {
    let drawn = parsed
        .clone()
        .and_then(|parsed| drawn(name, parsed, subjects).map_err(|error| error.to_string()));
    drawn.unwrap_or_else(
        |problem| json!({"name": name, "problem": problem, "groups": [], "builds": []}),
    )
}

fn drawn(name: &str, parsed: &Parsed, subjects: &Subjects) -> Result<Json> {
    let manifest = &parsed.manifest;
    let in_order = Dag::new(manifest)?.order.into_iter();
    let shown: Vec<_> =
        in_order.filter_map(|id| Some((id, subjects.get_index_of(&*manifest[id].id)?))).collect();
    let places: HashMap<_, _> = shown.iter().enumerate().map(|(at, (id, _))| (*id, at)).collect();
    let parents_of = |node: &Node| {
        let unique: IndexSet<usize> =
            node.parents.iter().filter_map(|id| places.get(id).copied()).collect();
        Vec::from_iter(unique)
    };
    let parents: Vec<_> = shown.iter().map(|(id, _)| parents_of(&manifest[*id])).collect();

    let mut groups = IndexSet::new();
    let mut builds = Vec::new();
    for (((id, subject), parents), position) in
        shown.iter().zip(&parents).zip(layout::positions(&parents))
    {
        let node = &manifest[*id];
        let relation = if node.is_ephemeral() { None } else { node.relation_name.as_ref() };
        builds.push(json!({
            "subject": subject, "form": node.form(), "group": groups.insert_full(group_of(node)).0,
            "relation": relation,
            "parents": parents.iter().map(|parent| shown[*parent].1).collect::<Vec<_>>(),
            "layer": position.layer, "order": position.order,
        }));
    }
    let groups: Vec<Json> = (groups.into_iter())
        .map(|(name, caption, is_schema)| json!({"name": name, "caption": caption, "isSchema": is_schema}))
        .collect();
    Ok(json!({"name": name, "problem": null, "groups": groups, "builds": builds}))
}

/// The name and caption of the box around a node, and whether that is a schema that a run fills.
fn group_of(node: &Node) -> (&str, &str, bool) {
    match (&node.details, node.kind) {
        _ if node.has_relation() => (&node.schema, &node.database, true),
        (Details::Source(source), _) => (&source.name, "source", false),
        (_, Kind::Model) => ("no schema", "inlined as CTEs", false),
        (_, Kind::Analysis) => ("analyses", "compiled only", false),
        (_, Kind::Exposure) => ("exposures", "outside the project", false),
        _ => ("semantic layer", "not built", false),
    }
}

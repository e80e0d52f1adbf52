//! Turns the names in `ref` and `source` into nodes.

use std::sync::Arc;

use rayon::prelude::*;

use super::broken::{Broken, Losses};
use crate::context::Globals;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::manifest::{ConfigKey, Details, Kind, Manifest, Node, NodeId, Ref};

pub fn add_all(
    manifest: &mut Manifest,
    nodes: Vec<Result<Node, impl Into<Broken>>>,
    notes: &mut Diagnostics,
    losses: &mut Losses,
) {
    for node in nodes {
        let node = match node.map_err(Into::into) {
            Ok(node) => node,
            Err(Broken { error, lost }) => {
                notes.push(error);
                losses.0.extend(lost);
                continue;
            }
        };
        if !node.config.is_enabled() {
            manifest.disabled.push(Arc::new(node));
        } else if let Err(refused) = manifest.add(Arc::new(node)) {
            let (second, first) = refused;
            let hint = match second.generic_test() {
                Some(_) => "remove one, or give it a `name` of its own",
                None => "rename one, or disable it",
            };
            let error = Diagnostic::error(format!(
                "two of the project's {}s are named `{}`",
                second.kind.name(),
                second.label()
            ));
            notes
                .push(error.at(&second.place).also("the other", &manifest[first].place).hint(hint));
        }
    }
}

pub fn link(
    manifest: Manifest,
    globals: &Globals,
    losses: &Losses,
    notes: &mut Diagnostics,
) -> Manifest {
    let mut manifest = set_orphans_aside(manifest, globals, losses, notes);
    let resolved: Vec<_> =
        manifest.nodes().par_iter().map(|node| resolve(&manifest, node, globals, losses)).collect();
    for (at, (parents, errors)) in resolved.into_iter().enumerate() {
        notes.0.extend(errors);
        let id = NodeId::new(at);
        let depends_on = parents.iter().map(|parent| manifest[*parent].id.clone()).collect();
        let attached = attached_to(&manifest, &manifest[id], &parents).map(Attachment::to);
        let node = manifest.node_mut(id);
        (node.parents, node.depends_on) = (parents, depends_on);
        attach(node, attached);
    }
    manifest
}

/// The node that a generic test is about.
struct Attachment {
    id: Arc<str>,
    group: Option<String>,
}

impl Attachment {
    fn to(node: &Arc<Node>) -> Attachment {
        let group = node.config.text(ConfigKey::Group).map(String::from);
        Attachment { id: node.id.clone(), group }
    }
}

fn attach(node: &mut Node, attachment: Option<Attachment>) {
    if let (Details::GenericTest(test), Some(attachment)) = (&mut node.details, attachment) {
        test.attached = Some(attachment.id);
        test.group = attachment.group;
    }
}

fn attached_to<'m>(
    manifest: &'m Manifest,
    node: &Node,
    parents: &[NodeId],
) -> Option<&'m Arc<Node>> {
    let subject = &node.generic_test()?.subject;
    parents
        .iter()
        .map(|parent| &manifest[*parent])
        .find(|parent| parent.kind.is_refable() && subject.matches(parent))
}

/// A test of what is disabled or missing is no error: it is just never run.
fn set_orphans_aside(
    mut manifest: Manifest,
    globals: &Globals,
    losses: &Losses,
    notes: &mut Diagnostics,
) -> Manifest {
    let missing = |node: &Arc<Node>| {
        if node.kind != Kind::Test {
            return None;
        }
        node.refs
            .iter()
            .find(|(wanted, _)| {
                manifest.resolve(wanted, globals.root_name(), &node.package).is_none()
            })
            .cloned()
    };
    let missing: Vec<_> = manifest.nodes().par_iter().map(missing).collect();
    if missing.iter().all(Option::is_none) {
        return manifest;
    }
    for (wanted, place) in missing.iter().flatten() {
        if manifest.disabled_match(wanted).is_some() || losses.explain(wanted) {
            continue;
        }
        let mut warning = Diagnostic::warning(
            "NodeNotFoundOrDisabled",
            format!("this test is not run: {wanted} names nothing"),
        )
        .at(place);
        warning.hint = manifest.not_found(wanted).hint.clone();
        notes.push(warning);
    }
    let attachment = |(node, missing): (&Arc<Node>, &Option<_>)| {
        let subject = &missing.as_ref().and(node.generic_test())?.subject;
        let enabled = manifest.resolve(subject, globals.root_name(), &node.package);
        let found = enabled.map(|id| &manifest[id]).or_else(|| manifest.disabled_match(subject));
        found.filter(|found| found.kind.is_refable()).map(Attachment::to)
    };
    let attached: Vec<_> = manifest.nodes().iter().zip(&missing).map(attachment).collect();
    for ((mut node, missing), attached) in
        manifest.take_nodes().into_iter().zip(missing).zip(attached)
    {
        if missing.is_some() {
            let orphan = Arc::make_mut(&mut node);
            orphan.config.set(ConfigKey::Enabled, false.into());
            attach(orphan, attached);
            manifest.orphans.push(node);
        } else {
            // The ids were distinct before.
            manifest.add(node).ok();
        }
    }
    manifest
}

fn resolve(
    manifest: &Manifest,
    node: &Node,
    globals: &Globals,
    losses: &Losses,
) -> (Vec<NodeId>, Vec<Diagnostic>) {
    let mut parents = Vec::new();
    let mut errors = Vec::new();
    // dbt lists sources first.
    let (sources, others): (Vec<_>, Vec<_>) =
        node.refs.iter().partition(|(wanted, _)| matches!(wanted, Ref::Source { .. }));
    for (wanted, place) in sources.into_iter().chain(others) {
        match manifest.resolve(wanted, globals.root_name(), &node.package) {
            Some(parent) if parents.contains(&parent) => {}
            Some(parent) => {
                errors.extend(
                    access_violation(manifest, node, &manifest[parent], globals)
                        .map(|error| error.at(place)),
                );
                errors.extend(
                    ambiguity(manifest, node, wanted, parent, globals).map(|error| error.at(place)),
                );
                parents.push(parent);
            }
            None if losses.explain(wanted) => {}
            None => errors.push(manifest.not_found(wanted).at(place)),
        }
    }
    (parents, errors)
}

/// Two other packages both have the name, and the call says neither.
fn ambiguity(
    manifest: &Manifest,
    node: &Node,
    wanted: &Ref,
    chosen: NodeId,
    globals: &Globals,
) -> Option<Diagnostic> {
    let package = &manifest[chosen].package;
    if !manifest[chosen].kind.is_refable()
        || *package == node.package
        || package == globals.root_name()
    {
        return None;
    }
    let (_, other) =
        manifest.named(wanted.name()).find(|(id, other)| *id != chosen && wanted.matches(other))?;
    let error = Diagnostic::error(format!(
        "{wanted} could mean the one in `{package}` or the one in `{}`",
        other.package
    ));
    Some(error.hint(format!("write ref('{package}', '{}')", wanted.name())))
}

/// Why `node` may not read `parent`.
fn access_violation(
    manifest: &Manifest,
    node: &Node,
    parent: &Node,
    globals: &Globals,
) -> Option<Diagnostic> {
    if matches!(node.kind, Kind::Inline | Kind::UnitTest) {
        return None;
    }
    let access = parent.config.text(ConfigKey::Access)?;
    if access == "private" {
        let subject = node
            .generic_test()
            .and_then(|test| manifest.resolve(&test.subject, globals.root_name(), &node.package));
        let group = subject.map_or(node, |id| &manifest[id]).config.text(ConfigKey::Group);
        let wanted = parent.config.text(ConfigKey::Group);
        let message = || {
            format!("`{}` is private to the group `{}`", parent.name, wanted.unwrap_or_default())
        };
        return (group != wanted || group.is_none())
            .then(|| Diagnostic::error(message()).hint("join that group, or widen its `access`"));
    }
    let is_restricted = || {
        let spec = &globals.project.packages[globals.package_index(&parent.package)].spec;
        spec.get("restrict-access").is_some_and(|restricts| restricts.to_json() == true)
    };
    (access == "protected" && node.package != parent.package && is_restricted()).then(|| {
        Diagnostic::error(format!(
            "`{}` is protected, and `{}` restricts access",
            parent.name, parent.package
        ))
    })
}

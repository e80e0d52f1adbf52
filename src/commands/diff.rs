//! `diff`.

use super::open::{Connect, Opened, open};
use super::{Job, ParsedProject, node_named, words};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Difference, Session};
use crate::manifest::{ConfigKey, Kind, Node};
use crate::parse::Parsed;
use crate::project::text_list;
use crate::run::DeferSource;
use crate::sql::RelationName;

pub struct DiffOptions<'o> {
    pub models: &'o [String],
    /// The target to compare with.
    pub against: &'o str,
    /// The columns that identify a row, in place of each model's `unique_key`.
    pub key: Option<&'o [String]>,
}

/// Hands over each model's difference as soon as it is known. One that the other target lacks has none.
pub fn diff(
    job: Job,
    options: &DiffOptions,
    mut on_compared: impl FnMut(&Node, Option<&Difference>),
) -> Result<(), Diagnostics> {
    let Opened { project, engine, .. } = open(job, Connect::WhileParsing)?;
    let ParsedProject { workspace, parsed, .. } = &project;
    let other = workspace.parse(workspace.target(Some(options.against))?)?;
    let comparison = Comparison {
        ours: parsed,
        other: &other,
        defer_source: &DeferSource::from_target(&other, parsed)?,
        session: &Session::new(&engine),
    };
    for name in options.models {
        let node = node_named(&parsed.manifest, name)?;
        on_compared(node, comparison.of(node, options.key)?.as_ref());
    }
    Ok(())
}

struct Comparison<'c> {
    ours: &'c Parsed,
    other: &'c Parsed,
    defer_source: &'c DeferSource,
    session: &'c Session,
}

impl Comparison<'_> {
    fn of(&self, node: &Node, key: Option<&[String]>) -> Result<Option<Difference>> {
        let Comparison { ours, other, defer_source, session } = *self;
        let manifest = &other.manifest;
        let twin = manifest.id_of(&node.id).map(|id| &*manifest[id]);
        for (node, parsed) in [(node, ours)].into_iter().chain(twin.map(|twin| (twin, other))) {
            if node.is_ephemeral() {
                let (name, target) = (node.label(), &parsed.globals.target.name);
                let message =
                    format!("`{name}` is ephemeral in `{target}`, and has no relation to compare");
                return Err(
                    Diagnostic::error(message).hint("compare a model that is built from it")
                );
            }
        }
        let relation = node.relation();
        if session.find(&relation)?.is_none() {
            return Err(not_built(node, ours));
        }
        let theirs = ours.manifest.id_of(&node.id).and_then(|id| defer_source.names.get(&id));
        let Some(theirs) = theirs else { return Ok(None) };
        let theirs = defer_source.reach(theirs, &relation, &ours.globals.target, session)?.name;
        if session.find(&theirs)?.is_none() {
            return Ok(None);
        }
        self.between(node, &theirs, key).map(Some)
    }

    fn between(
        &self,
        node: &Node,
        theirs: &RelationName,
        key: Option<&[String]>,
    ) -> Result<Difference> {
        let Comparison { ours, session, .. } = *self;
        let relation = node.relation();
        let by = |key: &[String]| session.driver().diff(session, &relation, theirs, key);
        if let Some(key) = key {
            return by(key);
        }
        let Some(unique_key) = self.unique_key(node) else { return by(&[]) };
        // A `unique_key` may be an expression, or name a whole day's rows for delete+insert.
        by(&words(&unique_key)).or_else(|error| {
            let by_whole_rows = by(&[])?;
            let note = format!("the model's unique_key is of no use here: {}", error.message);
            let note = Diagnostic::info(note).hint("name a key with --key");
            ours.globals.invocation.listener.diagnostic(&note);
            Ok(by_whole_rows)
        })
    }

    /// From either target, since it may be set only where the model is incremental. A snapshot's
    /// repeats by design.
    fn unique_key(&self, node: &Node) -> Option<Vec<String>> {
        let manifest = &self.other.manifest;
        let theirs = manifest.id_of(&node.id).map(|id| &*manifest[id]);
        std::iter::once(node)
            .chain(theirs)
            .filter(|node| node.kind == Kind::Model)
            .map(|node| text_list(node.config.value(ConfigKey::UniqueKey)))
            .find(|key| !key.is_empty())
    }
}

fn not_built(node: &Node, parsed: &Parsed) -> Diagnostic {
    let target = &parsed.globals.target.name;
    let message = format!("`{}` has no relation in `{target}` to compare", node.label());
    Diagnostic::error(message)
        .hint(format!("build it with `pintail run --select {} --target {target}`", node.name))
}

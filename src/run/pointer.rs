//! The view by which a versioned model's latest version can be read under a name that stays.

use std::sync::Arc;

use super::executor::NodeRunner;
use super::materialize::{self, Part};
use crate::context::{Relation, Scope};
use crate::diagnostic::Result;
use crate::manifest::{Compiled, ConfigKey};

/// Before the model is built, so that a pointer never takes the place of a node's rows.
pub fn ensure_name_is_free(runner: &NodeRunner) -> Result<()> {
    let Some(pointer) = runner.node.pointer() else { return Ok(()) };
    let (name, runtime) = (pointer.relation(), &runner.executor.runtime);
    let folded = name.folded();
    let mut nodes = runtime.manifest.nodes().iter();
    let taken = nodes.find(|node| {
        let of_pointer = node.pointer_alias.as_ref().filter(|_| node.id != runner.node.id);
        let mut aliases = [&node.alias].into_iter().chain(of_pointer);
        node.relation_name.is_some()
            && aliases.any(|alias| alias.eq_ignore_ascii_case(&name.name))
            && node.relation().folded().quoted_schema() == folded.quoted_schema()
    });
    if let Some(node) = taken {
        let message = format!(
            "the pointer to `{}` would be {name}, a name that `{}` has",
            runner.node.label(),
            node.label()
        );
        let error = runner.node.config.error(ConfigKey::LatestVersionPointer, message);
        return Err(error.hint("give `latest_version_pointer` an `alias`, or `enabled: false`"));
    }
    runtime.engine.gate.admit_relation(&name)
}

/// After the model has been built.
pub fn build(model: &NodeRunner) -> Result<()> {
    let Some(node) = model.node.pointer().map(Arc::new) else { return Ok(()) };
    let runtime = &model.executor.runtime;
    // The model's session has passed its own milestones.
    let session = model.executor.session();
    let mut runner = model.executor.runner(model.id, &session);
    runner.node = &node;
    runner.scope = Scope::running(runtime, &session, &node);
    let body = format!("select * from {}", Relation::of(model.node, &runtime.globals).render());
    runner.scope.define_sql(&Arc::new(Compiled { body, ..Compiled::default() }));
    let built = materialize::build(&runner, Part::WHOLE);
    session.close();
    built.map(drop)
}

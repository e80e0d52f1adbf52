//! `clone`: gives this environment another's relations without building them.

use super::materialize::{Build, Part};
use super::work::Attempt;
use crate::db::RelationKind;
use crate::diagnostic::Result;
use crate::manifest::{Kind, NodeResult, Status};

pub fn clone(attempt: &Attempt) -> Result<NodeResult> {
    let build = Build::new(&attempt.scope, Part::WHOLE)?;
    let left_alone = |why: &str| Ok(attempt.result(Status::Success).saying(why));
    let source = attempt
        .work
        .to_clone
        .as_ref()
        .and_then(|elsewhere| Some((elsewhere, elsewhere.names.get(&attempt.id)?)));
    let Some((elsewhere, theirs)) =
        source.filter(|_| attempt.node.materialized() != "table_function")
    else {
        return left_alone("nothing to clone");
    };
    let (theirs, is_foreign) = elsewhere.reach(
        theirs,
        &build.name,
        &attempt.work.runtime.globals.target,
        build.session,
    )?;
    if theirs.folded() == build.name.folded() {
        return left_alone("it is the same relation");
    }
    let existing = build.existing()?;
    let is_history = attempt.node.kind == Kind::Snapshot
        && existing.as_ref().is_some_and(|old| old.kind == RelationKind::Table);
    if is_history {
        return left_alone("kept; a snapshot's history is never replaced");
    }
    if existing.is_some() && !build.is_full_refresh()? {
        return left_alone("kept; --full-refresh replaces it");
    }
    // A view into another file could not be read from this one alone.
    let kind = if is_foreign { RelationKind::Table } else { RelationKind::View };
    existing.iter().try_for_each(|old| build.drop_existing(old))?;
    let cloned = build.run_main(&format!(
        "create {} {} as select * from {theirs}",
        kind.as_str(),
        build.name
    ))?;
    build.session.commit()?;
    build.session.remember(&build.name, kind);
    Ok(attempt.built(cloned))
}

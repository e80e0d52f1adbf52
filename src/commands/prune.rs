//! `prune`.

use std::time::Duration;

use super::Job;
use super::open::{Connect, Opened, open};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::Session;
use crate::envs;
use crate::envs::prune::{Leftover, Pruning};

/// Finds the leftovers, or those among `names`, and drops them if the job is confirmed.
pub fn prune(
    job: Job,
    names: &[String],
    older_than: Option<Duration>,
) -> Result<Vec<Leftover>, Diagnostics> {
    let Opened { project, engine, .. } = open(job, Connect::AtFirstStatement)?;
    let invocation = &job.loader.invocation;
    let others = envs::resolve(&project.workspace, &project.other_targets());
    for unresolved in others.iter().filter(|other| other.parsed.is_err()) {
        invocation.listener.diagnostic(&Diagnostic::info(format!(
            "only the records tell what `{}` owns, since it cannot be resolved: {}",
            unresolved.name,
            unresolved.why_not(invocation)
        )));
    }
    let target = &project.parsed.globals.target;
    if target.file_of(&target.database).is_some_and(|file| !file.exists()) {
        return Ok(Vec::new());
    }
    let pruning = Pruning { current: &project.parsed, others: &others, older_than, names };
    let session = Session::new(&engine);
    let leftovers = pruning.survey(&session)?;
    if job.is_confirmed {
        pruning.drop_all(&leftovers, &session)?;
    }
    drop(session);
    engine.close()?;
    Ok(leftovers)
}

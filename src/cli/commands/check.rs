//! `check`: the findings, for a terminal, for a script, or as GitHub annotations.

use indexmap::IndexMap;
use serde_json::json;

use crate::cli::app::App;
use crate::cli::resolve::Output;
use crate::cli::{CommandResult, Exit, snippet};
use crate::commands::check::{self, Checked};
use crate::commands::drop_in_background;
use crate::commands::matrix::Matrix;
use crate::diagnostic::{Diagnostic, Level};
use crate::envs::check::Finding;
use crate::envs::resolved;
use crate::invocation::Listener;
use crate::{HashSet, counted};

pub fn check(app: &App) -> CommandResult {
    let matrix = Matrix::resolve(app.job(), &app.flags.matrix)?;
    let Checked { findings, has_failed } = check::check(app.job(), &matrix, &app.flags.rules)?;
    let groups = grouped(&findings);
    match app.flags.output {
        Output::Json => findings.iter().for_each(|finding| app.console.answer(&as_json(finding))),
        Output::Github => {
            for (finding, message) in &groups {
                app.console.answer(&as_annotation(app, finding, message));
            }
        }
        _ => {
            for (finding, message) in &groups {
                app.console.answer(&as_text(app, finding, message));
            }
        }
    }
    let errors = groups.iter().filter(|(finding, _)| finding.level == Level::Error).count();
    let targets: Vec<&str> = resolved(&matrix.environments).map(|(one, _)| &*one.name).collect();
    app.console.info(&format!(
        "Checked {}: {}, {}",
        if targets.is_empty() { "no target".to_owned() } else { targets.join(", ") },
        counted(errors, "error"),
        counted(groups.len() - errors, "warning")
    ));
    drop_in_background(matrix);
    Ok(Exit::failing_if(has_failed))
}

/// One cause, or one line of config, may be behind hundreds of findings. It is shown once, with a count.
fn grouped(findings: &[Finding]) -> Vec<(&Finding, String)> {
    let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for finding in findings {
        let cause = finding.cause.as_ref().ok_or((&finding.place.file.name, finding.place.range()));
        let key = (finding.rule, level(finding), cause, &finding.fix);
        groups.entry(key).or_default().push(finding);
    }
    let summed_up = |group: &[&Finding]| {
        let nodes: HashSet<_> =
            group.iter().filter_map(|one| Some(&one.node.as_ref()?.id)).collect();
        let unit = if nodes.len() == group.len() { "more node" } else { "more place" };
        match group.len() - 1 {
            0 => group[0].message.clone(),
            others => format!("{} (and {})", group[0].message, counted(others, unit)),
        }
    };
    groups.into_values().map(|group| (group[0], summed_up(&group))).collect()
}

fn level(finding: &Finding) -> &'static str {
    if finding.level == Level::Error { "error" } else { "warning" }
}

fn as_text(app: &App, finding: &Finding, message: &str) -> String {
    let mut shown = Diagnostic::error(format!("[{}] {message}", finding.rule))
        .at(&finding.place)
        .hint(&finding.fix);
    shown.level = finding.level;
    snippet::render(&shown, app.console.in_colour) + "\n"
}

fn as_json(finding: &Finding) -> String {
    let line = json!({
        "rule": finding.rule, "level": level(finding), "unique_id": finding.node.as_ref().map(|node| &*node.id), "target": finding.target,
        "path": finding.place.file.name, "line": finding.place.line(), "message": finding.message, "fix": finding.fix,
    });
    line.to_string()
}

fn as_annotation(app: &App, finding: &Finding, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    // GitHub wants the path from the top of the repository, of which the project may be a folder.
    let path = app
        .loader
        .root()
        .map(|package| package.root.join(&finding.place.file.name))
        .unwrap_or_default();
    let repository =
        app.loader.root().ok().and_then(|package| {
            package.root.ancestors().find(|folder| folder.join(".git").exists())
        });
    let file = repository
        .and_then(|top| path.strip_prefix(top).ok())
        .map_or(finding.place.file.name.as_str().into(), |file| file.to_string_lossy());
    let file = data(&file).replace(':', "%3A").replace(',', "%2C");
    format!(
        "::{} file={file},line={},title={}::{}",
        level(finding),
        finding.place.line(),
        finding.rule,
        data(&format!("{message}. Fix: {}", finding.fix))
    )
}

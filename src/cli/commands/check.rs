//! `check`: the findings, for a terminal, for a script, or as GitHub annotations.

use indexmap::IndexMap;
use serde_json::json;

use super::envs::{environments, selected_ids};
use crate::cli::app::App;
use crate::cli::flags::words;
use crate::cli::{CommandResult, Exit, snippet};
use crate::counted;
use crate::diagnostic::{Diagnostic, Level};
use crate::envs::check::{self, Finding};
use crate::invocation::Listener;

pub fn check(app: &App) -> CommandResult {
    let workspace = app.workspace()?;
    let environments = environments(app, &workspace)?;
    let mut findings = check::check(&workspace, &environments, &words(&app.flags.rule))?;
    if let Some(ids) = selected_ids(app, &environments)? {
        let is_only_excluding = app.flags.select.is_empty() && app.flags.selector.is_none();
        findings.retain(|finding| {
            // What stops a target from being parsed stops the selected models too.
            let concerns_all = finding.rule == "unresolved-target" && finding.level == Level::Error;
            finding
                .node
                .as_ref()
                .map_or(is_only_excluding || concerns_all, |node| ids.contains(&node.id))
        });
    }
    for skipped in environments.iter().filter(|one| {
        one.parsed.is_err()
            && !findings.iter().any(|finding| finding.target.as_ref() == Some(&one.name))
    }) {
        app.console.diagnostic(&Diagnostic::info(format!(
            "`{}` was not checked: {}",
            skipped.name,
            skipped.why_not(&app.invocation)
        )));
    }
    // A rule's name stands for its warnings in `--warn-error-options`.
    let policy = |finding: &Finding| match finding.level {
        Level::Error => Some(Level::Error),
        _ => app.invocation.options.warnings.level(finding.rule),
    };
    findings.retain(|finding| policy(finding).is_some());
    match app.flags.output.as_str() {
        "json" => findings.iter().for_each(|finding| app.console.answer(&as_json(finding))),
        "github" => grouped(&findings).for_each(|(finding, message)| {
            app.console.answer(&as_annotation(app, finding, &message))
        }),
        _ => grouped(&findings).for_each(|(finding, message)| {
            let mut shown = Diagnostic::error(format!("[{}] {message}", finding.rule))
                .at(&finding.place)
                .hint(&finding.fix);
            shown.level = finding.level;
            app.console.answer(&(snippet::render(&shown, app.console.in_colour) + "\n"));
        }),
    }
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    let targets = environments
        .iter()
        .filter(|one| one.parsed.is_ok())
        .map(|one| one.name.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    app.console.info(&format!(
        "Checked {targets}: {}, {}",
        counted(errors, "error"),
        counted(findings.len() - errors, "warning")
    ));
    let exit =
        Exit::failing_if(findings.iter().any(|finding| policy(finding) == Some(Level::Error)));
    app.leave_to_exit((workspace, environments));
    Ok(exit)
}

/// One line of config may be at fault for a whole folder of models, and is shown once.
fn grouped(findings: &[Finding]) -> impl Iterator<Item = (&Finding, String)> {
    let mut groups: IndexMap<_, (&Finding, usize)> = IndexMap::new();
    for finding in findings {
        groups
            .entry((finding.rule, &finding.place.file.name, finding.place.range(), &finding.fix))
            .or_insert((finding, 0))
            .1 += 1;
    }
    groups.into_values().map(|(first, count)| match count - 1 {
        0 => (first, first.message.clone()),
        others => (first, format!("{} (and {})", first.message, counted(others, "more node"))),
    })
}

fn level(finding: &Finding) -> &'static str {
    if finding.level == Level::Error { "error" } else { "warning" }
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
    let path =
        app.root().map(|package| package.root.join(&finding.place.file.name)).unwrap_or_default();
    let repository = app
        .root()
        .ok()
        .and_then(|package| package.root.ancestors().find(|folder| folder.join(".git").exists()));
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

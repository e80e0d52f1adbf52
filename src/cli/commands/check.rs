//! `check`: the findings, for a terminal, for a script, or as GitHub annotations.

use indexmap::IndexMap;
use serde_json::json;

use crate::cli::app::App;
use crate::cli::resolve::Output;
use crate::cli::{CommandResult, Exit, snippet};
use crate::commands::check::{self, Checked};
use crate::commands::drop_in_background;
use crate::commands::matrix::Matrix;
use crate::counted;
use crate::diagnostic::{Diagnostic, Level};
use crate::envs::check::Finding;
use crate::invocation::Listener;

pub fn check(app: &App) -> CommandResult {
    let matrix = Matrix::resolve(app.job(), &app.flags.matrix)?;
    let Checked { findings, has_failed } = check::check(app.job(), &matrix, &app.flags.rules)?;
    match app.flags.output {
        Output::Json => {
            for finding in &findings {
                app.console.answer(&as_json(finding));
            }
        }
        Output::Github => {
            for (finding, message) in grouped(&findings) {
                app.console.answer(&as_annotation(app, finding, &message));
            }
        }
        _ => {
            for (finding, message) in grouped(&findings) {
                app.console.answer(&as_text(app, finding, &message));
            }
        }
    }
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    let targets = matrix
        .environments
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
    drop_in_background(matrix);
    Ok(Exit::failing_if(has_failed))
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

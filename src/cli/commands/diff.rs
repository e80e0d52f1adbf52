//! `diff`.

use serde_json::json;

use super::execute::{Opened, open_and_parse};
use super::explain::node_named;
use crate::Json;
use crate::cli::app::App;
use crate::cli::flags::words;
use crate::cli::progress::{BOLD, GREEN, RED, YELLOW};
use crate::cli::{CommandResult, Exit};
use crate::context::text_table;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Column, Difference, Session};
use crate::invocation::Listener;
use crate::jinja::Value;
use crate::manifest::{ConfigKey, Node};
use crate::parse::Parsed;
use crate::project::text_list;
use crate::run::DeferSource;

pub fn diff(app: &App) -> CommandResult {
    let against = app.flags.against.as_ref().ok_or_else(|| {
        Diagnostic::error("what is it to be compared with?").hint("pass --against TARGET")
    })?;
    let Opened { workspace, parsed, engine, .. } = open_and_parse(app, true)?;
    let other = workspace.parse(workspace.target(Some(against))?)?;
    let (defer_source, session) =
        (DeferSource::from_target(&other, &parsed)?, Session::new(&engine));
    for name in &app.flags.names {
        let node = node_named(&parsed.manifest, name)?;
        let difference = compare(app, node, [&parsed, &other], &defer_source, &session)?;
        if app.wants_json() {
            as_json(app, node, against, &difference)
        } else {
            as_text(app, node, against, &difference)
        }
    }
    Ok(Exit::Success)
}

fn compare(
    app: &App,
    node: &Node,
    [ours, other]: [&Parsed; 2],
    defer_source: &DeferSource,
    session: &Session,
) -> Result<Difference> {
    let absent = |parsed: &Parsed| {
        let target = &parsed.globals.target.name;
        Diagnostic::error(format!("`{}` has no relation in `{target}` to compare", node.label())).hint(format!("build it with `pintail run --select {} --target {target}`; an ephemeral model has none", node.name))
    };
    if !node.has_relation() || session.find(&node.relation())?.is_none() {
        return Err(absent(ours));
    }
    let theirs = ours
        .manifest
        .id_of(&node.id)
        .and_then(|id| defer_source.names.get(&id))
        .ok_or_else(|| absent(other))?;
    let theirs = defer_source.reach(theirs, &node.relation(), &ours.globals.target, session)?.name;
    session.find(&theirs)?.ok_or_else(|| absent(other))?;
    // The key may be set only where the model is incremental. A snapshot's repeats by design.
    let both = [Some(node), other.manifest.id_of(&node.id).map(|id| &*other.manifest[id])];
    let configured = both
        .into_iter()
        .flatten()
        .filter(|node| node.kind == crate::manifest::Kind::Model)
        .map(|node| text_list(node.config.value(ConfigKey::UniqueKey)))
        .find(|key| !key.is_empty());
    let by = |key: &[String]| {
        let key: Vec<String> = words(key).into_iter().map(String::from).collect();
        session.driver().diff(session, &node.relation(), &theirs, &key)
    };
    match configured.filter(|_| app.flags.key.is_empty()) {
        // A `unique_key` may be an expression, or name a whole day's rows for delete+insert.
        Some(key) => by(&key).or_else(|error| {
            let whole = by(&[])?;
            let note = format!("the model's unique_key is of no use here: {}", error.message);
            app.console.diagnostic(&Diagnostic::info(note).hint("name a key with --key"));
            Ok(whole)
        }),
        None => by(&app.flags.key),
    }
}

fn as_json(app: &App, node: &Node, against: &str, found: &Difference) {
    let names =
        |columns: &[Column]| columns.iter().map(|column| column.name.as_str()).collect::<Json>();
    let row = |cells: &Option<Vec<Value>>| {
        cells.as_ref().map(|cells| {
            found.compared.iter().zip(cells.iter().map(Value::to_json)).collect::<Json>()
        })
    };
    let line = json!({
        "unique_id": &*node.id, "against": against, "key": found.key,
        "columns_added": names(&found.columns_added), "columns_removed": names(&found.columns_removed),
        "columns_retyped": found.columns_retyped.iter().map(|(_, new)| new.name.as_str()).collect::<Json>(),
        "types": found.columns_retyped.iter().map(|(old, new)| (&new.name, json!({"before": old.data_type, "after": new.data_type}))).collect::<Json>(),
        "rows_added": found.rows_added, "rows_removed": found.rows_removed, "rows_changed": found.rows_changed,
        "samples": found.samples.iter().map(|sample| json!({"before": row(&sample.before), "after": row(&sample.after)})).collect::<Json>(),
    });
    app.console.answer(&line.to_string());
}

fn as_text(app: &App, node: &Node, against: &str, found: &Difference) {
    let console = &app.console;
    let by = if found.key.is_empty() {
        "as whole rows".into()
    } else {
        format!("by {}", found.key.join(", "))
    };
    console.answer(&format!("{} against {against}, {by}", console.paint(BOLD, &node.label())));
    for (mark, style, columns) in
        [("+", GREEN, &found.columns_added), ("-", RED, &found.columns_removed)]
    {
        columns.iter().for_each(|column| {
            console.answer(
                &console
                    .paint(style, &format!("{mark} column {} {}", column.name, column.data_type)),
            )
        });
    }
    for (old, new) in &found.columns_retyped {
        console.answer(&console.paint(
            YELLOW,
            &format!("~ column {} {} -> {}", new.name, old.data_type, new.data_type),
        ));
    }
    console.answer(&format!(
        "Rows: {} added, {} removed, {} changed",
        found.rows_added, found.rows_removed, found.rows_changed
    ));
    let text = |cell: &Value| if cell.is_none() { "NULL".to_owned() } else { cell.to_string() };
    let rows = found.samples.iter().map(|sample| {
        let (mark, cells): (_, Vec<String>) = match (&sample.before, &sample.after) {
            (Some(before), Some(after)) => (
                "~",
                before
                    .iter()
                    .zip(after)
                    .map(|(old, new)| {
                        if old == new {
                            text(new)
                        } else {
                            format!("{} -> {}", text(old), text(new))
                        }
                    })
                    .collect(),
            ),
            (Some(before), None) => ("-", before.iter().map(text).collect()),
            (None, after) => ("+", after.iter().flatten().map(text).collect()),
        };
        [vec![mark.to_owned()], cells].concat()
    });
    if !found.samples.is_empty() {
        console
            .answer(&text_table([String::new()].into_iter().chain(found.compared.clone()), rows));
    }
}

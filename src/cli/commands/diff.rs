//! `diff`.

use serde_json::json;

use crate::Json;
use crate::cli::app::App;
use crate::cli::progress::{BOLD, GREEN, RED, YELLOW};
use crate::cli::{CommandResult, Exit};
use crate::commands::diff::{self, DiffOptions};
use crate::context::text_table;
use crate::diagnostic::Diagnostic;
use crate::engine::{Column, Difference};
use crate::jinja::Value;
use crate::manifest::Node;

pub fn diff(app: &App) -> CommandResult {
    let against = app.flags.against.as_ref().ok_or_else(|| {
        Diagnostic::error("what is it to be compared with?").hint("pass --against TARGET")
    })?;
    let options = DiffOptions { models: &app.flags.names, against, key: app.flags.key.as_deref() };
    let show = if app.wants_json() { as_json } else { as_text };
    diff::diff(app.job(), &options, |node, difference| match difference {
        Some(difference) => show(app, node, against, difference),
        None => as_new(app, node, against),
    })?;
    Ok(Exit::Success)
}

fn as_new(app: &App, node: &Node, against: &str) {
    app.console.answer(&match app.wants_json() {
        true => json!({"unique_id": &*node.id, "against": against, "is_new": true}).to_string(),
        false => {
            format!("{} is new: {against} does not have it", app.console.paint(BOLD, &node.label()))
        }
    });
}

fn as_json(app: &App, node: &Node, against: &str, found: &Difference) {
    let names =
        |columns: &[Column]| columns.iter().map(|column| column.name.as_str()).collect::<Json>();
    let row = |cells: &Option<Vec<Value>>| {
        cells.as_ref().map(|cells| {
            found.compared.iter().zip(cells.iter().map(Value::to_json)).collect::<Json>()
        })
    };
    let retyped = &found.columns_retyped;
    let types = retyped
        .iter()
        .map(|(old, new)| (&new.name, json!({"before": old.data_type, "after": new.data_type})));
    let samples = found
        .samples
        .iter()
        .map(|sample| json!({"before": row(&sample.before), "after": row(&sample.after)}));
    let line = json!({
        "unique_id": &*node.id,
        "against": against,
        "is_new": false,
        "key": found.key,
        "columns_added": names(&found.columns_added),
        "columns_removed": names(&found.columns_removed),
        "columns_retyped": retyped.iter().map(|(_, new)| new.name.as_str()).collect::<Json>(),
        "types": types.collect::<Json>(),
        "rows_added": found.rows_added,
        "rows_removed": found.rows_removed,
        "rows_changed": found.rows_changed,
        "samples": samples.collect::<Json>(),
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
        for column in columns {
            let line = format!("{mark} column {} {}", column.name, column.data_type);
            console.answer(&console.paint(style, &line));
        }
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
    if !found.samples.is_empty() {
        let heading = [String::new()].into_iter().chain(found.compared.clone());
        let rows = found
            .samples
            .iter()
            .map(|sample| sample_row(sample.before.as_deref(), sample.after.as_deref()));
        console.answer(&text_table(heading, rows));
    }
}

fn sample_row(before: Option<&[Value]>, after: Option<&[Value]>) -> Vec<String> {
    let text = |cell: &Value| if cell.is_none() { "NULL".to_owned() } else { cell.to_string() };
    let change = |(old, new): (&Value, &Value)| {
        if old == new { text(new) } else { format!("{} -> {}", text(old), text(new)) }
    };
    let (mark, cells): (_, Vec<String>) = match (before, after) {
        (Some(before), Some(after)) => ("~", before.iter().zip(after).map(change).collect()),
        (Some(before), None) => ("-", before.iter().map(text).collect()),
        (None, after) => ("+", after.unwrap_or_default().iter().map(text).collect()),
    };
    [vec![mark.to_owned()], cells].concat()
}

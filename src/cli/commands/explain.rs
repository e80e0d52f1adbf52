//! `explain`: each config value with its origin, and then how the relation got its name.

use serde_json::json;

use super::aligned;
use crate::Json;
use crate::cli::app::App;
use crate::cli::progress::{BOLD, DIM};
use crate::cli::snippet::without_credentials;
use crate::cli::{CommandResult, Exit};
use crate::commands::{node_named, reuse};
use crate::diagnostic::Place;
use crate::envs::explain::{self, ConfigStory, NameStory};
use crate::manifest::{Layer, Node, Setting};
use crate::parse::Parsed;
use crate::project::{Input, plain_text};
use crate::run::Forecast;

pub fn explain(app: &App) -> CommandResult {
    let project = app.loader.load_and_parse()?;
    let parsed = &project.parsed;
    let node = node_named(&parsed.manifest, &app.flags.names.concat())?;
    let config = explain::config(node);
    let naming = explain::naming(node, parsed);
    if app.wants_json() {
        as_json(app, node, parsed, &config, &naming);
    } else {
        as_text(app, node, parsed, &config, &naming);
    }
    if let Some(forecast) = reuse::forecast(app.job(), &project, node)? {
        show_forecast(app, node, parsed, forecast);
    }
    Ok(Exit::Success)
}

fn show_forecast(app: &App, node: &Node, parsed: &Parsed, forecast: Forecast) {
    let (outcome, why) = match forecast {
        Forecast::Reused => ("reused", "nothing that it is made from has changed".to_owned()),
        Forecast::Built { why } => ("built", why),
        Forecast::DependsOn { ancestor, why } => (
            "perhaps built",
            format!("its rows may change with those of `{ancestor}`, where {why}"),
        ),
        Forecast::Unknown { why } => ("unknown", why),
    };
    app.console.answer(&match app.wants_json() {
        true => json!({
            "unique_id": &*node.id, "target": parsed.globals.target.name, "original_file_path": node.file,
            "kind": "reuse", "key": "next_build", "value": outcome, "why": why,
        })
        .to_string(),
        false => format!("\nNext build with reuse\n  {}: {why}", app.console.paint(BOLD, outcome)),
    });
}

/// What was written, where that is more than the value.
fn expression(setting: &Setting) -> Option<String> {
    let in_code =
        || setting.place.text().split_once(['=', ':']).map(|(_, expression)| expression.to_owned());
    let written = if setting.layer == Layer::Code && !setting.inputs.is_empty() {
        in_code()
    } else {
        setting.written.as_ref().map(plain_text)
    };
    written.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// With the value that it has now.
fn reading(input: &Input, parsed: &Parsed, node: &Node) -> String {
    let globals = &parsed.globals;
    let value = match input {
        Input::Env(name) => std::env::var(name).ok(),
        Input::Var(name) => globals
            .base_context(globals.package_index(&node.package), crate::project::Usage::Yaml)
            .vars
            .get(name)
            .map(|value| value.to_string()),
        Input::Target => Some(globals.target.name.clone()),
    };
    format!("{input} = {}", value.as_deref().unwrap_or("(not set)"))
}

fn as_text(app: &App, node: &Node, parsed: &Parsed, config: &[ConfigStory], naming: &[NameStory]) {
    let console = &app.console;
    let detail = |label: &str, text: String| {
        vec![String::new(), format!("{} {text}", console.paint(DIM, label))]
    };
    let reads = |inputs: Vec<&Input>| {
        (!inputs.is_empty()).then(|| {
            detail(
                "reads",
                inputs
                    .iter()
                    .map(|input| reading(input, parsed, node))
                    .collect::<Vec<_>>()
                    .join(", "),
            )
        })
    };
    let heading = |key: &str, value: String| vec![format!("  {key}"), console.paint(BOLD, &value)];
    let state = if node.config.is_enabled() { "" } else { ", where it is disabled" };
    console.answer(&format!(
        "{} ({}) in the target {}{state}",
        console.paint(BOLD, &node.id),
        node.place.file.name,
        parsed.globals.target.name
    ));

    let mut lines = Vec::new();
    for story in config {
        lines.push(heading(story.key, plain_text(story.value)));
        let Some((last, earlier)) = story.settings.split_first() else {
            lines.push(detail("by", "default".into()));
            continue;
        };
        lines.push(detail("set at", last.place.to_string()));
        lines.extend(expression(last).map(|expression| detail("from", expression)));
        lines.extend(reads(last.inputs.iter().collect()));
        let verb = if story.adds_up { "adds to" } else { "overrides" };
        lines.extend(earlier.iter().map(|setting| {
            detail(verb, format!("{} at {}", plain_text(&setting.value), setting.place))
        }));
    }
    console.answer(&format!("\nConfig\n{}", aligned(&std::mem::take(&mut lines))));

    for story in naming {
        lines.push(heading(story.part.name(), story.value.to_owned()));
        let owner =
            story.made_by.map_or("built in".into(), |info| info.definition.whole.to_string());
        lines.push(detail(
            "made by",
            format!(
                "{}({}), {owner}",
                story.macro_name,
                crate::jinja::Value::from_json(story.custom).repr()
            ),
        ));
        lines.extend(reads(
            story.inputs.iter().copied().filter(|input| **input != Input::Target).collect(),
        ));
        if let Some((default, origin)) = story.default {
            let place = origin.map_or("by default".into(), |origin| {
                format!("from {}: {}", origin.place, written_line(&origin.place))
            });
            lines.push(detail("given", format!("target.{} = {default}, {place}", story.part)));
            lines.extend(origin.and_then(|origin| reads(origin.inputs.iter().collect())));
        }
    }
    let relation =
        node.relation_name.as_deref().unwrap_or("none: it is put into the models that use it");
    console.answer(&format!("\nRelation {relation}\n{}", aligned(&lines)));
}

fn written_line(key: &Place) -> String {
    let (line, column) = key.line_and_column();
    without_credentials(line[column.min(line.len())..].trim_end_matches('}').trim())
}

fn as_json(app: &App, node: &Node, parsed: &Parsed, config: &[ConfigStory], naming: &[NameStory]) {
    let names = |inputs: &mut dyn Iterator<Item = &Input>| {
        inputs.map(ToString::to_string).collect::<Json>()
    };
    let at = |place: Option<&Place>| json!({"path": place.map(|place| &place.file.name), "line": place.map(Place::line)});
    let with = |mut fields: Json, more: Json| {
        if let (Some(fields), Json::Object(more)) = (fields.as_object_mut(), more) {
            fields.extend(more);
        }
        fields
    };
    let say = |fields: Json| {
        let subject = json!({"unique_id": &*node.id, "target": parsed.globals.target.name, "original_file_path": node.file});
        app.console.answer(&with(subject, fields).to_string());
    };
    let described = |setting: &Setting| {
        with(
            json!({"value": setting.value, "expression": expression(setting), "reads": names(&mut setting.inputs.iter())}),
            at(Some(&setting.place)),
        )
    };
    for story in config {
        let last = story.settings.first().map_or_else(|| at(None), |setting| described(setting));
        let earlier: Json =
            story.settings.iter().skip(1).map(|setting| described(setting)).collect();
        say(with(
            last,
            json!({"kind": "config", "key": story.key, "value": story.value, if story.adds_up { "adds_to" } else { "overrides" }: earlier}),
        ));
    }
    for story in naming {
        let default = story.default.map(|(value, origin)| {
            with(json!({"value": value, "reads": names(&mut origin.iter().flat_map(|origin| &origin.inputs))}), at(origin.map(|origin| &origin.place)))
        });
        let fields = json!({
            "kind": "name", "key": story.part.name(), "value": story.value, "macro": story.macro_name, "custom": story.custom,
            "reads": names(&mut story.inputs.iter().copied()), "target_default": default,
        });
        say(with(fields, at(story.made_by.map(|info| &info.definition.whole))));
    }
}

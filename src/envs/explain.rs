//! Why a node has the config and the name that it has.

use std::sync::Arc;

use crate::Json;
use crate::context::MacroInfo;
use crate::manifest::{ConfigKey, Node, Setting};
use crate::parse::Parsed;
use crate::project::{FieldOrigin, Input, PackageId};

pub struct ConfigStory<'s> {
    pub key: &'s str,
    pub value: &'s Json,
    /// The last word first. Empty for a default.
    pub settings: Vec<&'s Arc<Setting>>,
    /// Whether the earlier ones add to the value, and are not replaced by the last.
    pub adds_up: bool,
}

pub fn config(node: &Node) -> Vec<ConfigStory<'_>> {
    let story = |(key, value): (&'_ String, _)| {
        let settings: Vec<_> =
            node.config.settings().iter().rev().filter(|setting| setting.key == *key).collect();
        let adds_up = crate::manifest::Config::accumulates(key);
        (!settings.is_empty() || *key == ConfigKey::Materialized)
            .then_some((settings, adds_up, value))
    };
    let stories = node.config.iter().filter_map(|entry| Some((entry.0, story(entry)?)));
    let mut stories: Vec<_> = stories
        .map(|(key, (settings, adds_up, value))| ConfigStory { key, value, settings, adds_up })
        .collect();
    stories.sort_by_key(|story| story.key != ConfigKey::Materialized.name());
    stories
}

/// How one part of the relation's name came about.
pub struct NameStory<'s> {
    pub part: ConfigKey,
    pub value: &'s str,
    pub macro_name: String,
    /// The project's macro that made it, if it was not the built-in one.
    pub made_by: Option<&'s MacroInfo>,
    /// What the macro was given.
    pub custom: &'s Json,
    pub inputs: Vec<&'s Input>,
    /// The target's own database or schema, and where the profile gives it.
    pub default: Option<(&'s str, Option<&'s FieldOrigin>)>,
}

pub fn naming<'s>(node: &'s Node, parsed: &'s Parsed) -> [NameStory<'s>; 3] {
    let globals = &parsed.globals;
    let target = &globals.target;
    let [database_origin, schema_origin] = target.naming_origins();
    let parts = [
        (ConfigKey::Database, &node.database, Some((target.database.as_str(), database_origin))),
        (ConfigKey::Schema, &node.schema, Some((target.schema.as_str(), schema_origin))),
        (ConfigKey::Alias, &node.alias, None),
    ];
    parts.map(|(part, value, default)| {
        let macro_name = format!("generate_{part}_name");
        let package = globals.package_index(&node.package);
        let dispatched = || {
            globals
                .macros
                .dispatch(PackageId::ROOT, &macro_name, Some("dbt"))
                .ok()
                .filter(|info| !info.is_built_in())
        };
        let made_by = globals.macros.own(package, &macro_name).or_else(dispatched);
        let inputs = node
            .naming_inputs
            .iter()
            .filter(|(of, _)| *of == part)
            .map(|(_, input)| input)
            .collect();
        NameStory {
            part,
            value,
            macro_name,
            made_by,
            custom: node.config.value(part),
            inputs,
            default,
        }
    })
}

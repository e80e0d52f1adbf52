//! What properties files say of macros, and whether that agrees with their definitions.

use serde_json::json;

use super::properties::Listed;
use super::{Parser, describe};
use crate::Json;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::project::yaml::Yaml;

impl Parser<'_> {
    /// The macro's id, and its fields in `manifest.json`.
    pub(super) fn macro_properties(
        &self,
        entry: &Listed,
        notes: &mut Diagnostics,
    ) -> Result<(String, Json)> {
        let base_context = self.yaml_context(entry.package);
        let package = &self.globals.project.packages[entry.package].name;
        let named = entry.yaml.require("name", "a macro's entry")?;
        let name = base_context.text(named)?;
        let argument = |yaml: &Yaml| {
            let name = base_context.field(yaml, "name")?.unwrap_or_default();
            let kind = base_context.field(yaml, "type")?;
            let description = describe::description(yaml, &base_context)?;
            Ok(json!({"name": name, "type": kind, "description": description}))
        };
        let listed = entry.yaml.list("arguments")?;
        let mut arguments = listed.iter().map(argument).collect::<Result<Vec<_>>>()?;

        match self.globals.macros.in_namespace(entry.package, &name) {
            None => {
                let message = format!("there is no macro `{name}` for this entry to describe");
                let warning = Diagnostic::warning("MacroNotFoundForPatch", message);
                let known = self.globals.macros.names_in(entry.package);
                notes.push(warning.at(&named.place).suggest(&name, known));
            }
            Some(info) if self.globals.invocation.options.behaviours.validate_macro_args => {
                // A fault in the macro has been told as it was loaded.
                let parameters = info.definition.parameters().unwrap_or_default();
                if arguments.is_empty() {
                    arguments = undescribed_arguments(&parameters);
                } else {
                    notes.0.extend(disagreements(&name, &parameters, listed, &arguments));
                }
            }
            Some(_) => {}
        }
        let meta = describe::meta_of(entry.yaml, &base_context)?;
        let docs = entry.yaml.get("config").and_then(|config| config.get("docs"));
        let mut shown = json!({"show": true, "node_color": null});
        for field in docs.or(entry.yaml.get("docs")).map_or(&[][..], Yaml::entries) {
            shown[&*field.name] = base_context.render(&field.value)?;
        }
        let described = json!({
            "description": describe::description(entry.yaml, &base_context)?,
            "meta": meta,
            "docs": shown,
            "config": {"meta": meta, "docs": shown},
            "arguments": arguments,
            "patch_path": entry.patch_path(self.globals),
        });
        Ok((format!("macro.{package}.{name}"), described))
    }
}

pub fn undescribed_arguments(parameters: &[String]) -> Vec<Json> {
    parameters.iter().map(|name| json!({"name": name, "type": null, "description": ""})).collect()
}

fn disagreements(
    name: &str,
    parameters: &[String],
    listed: &[Yaml],
    arguments: &[Json],
) -> Vec<Diagnostic> {
    let warning = |message: String, at: &Yaml| {
        Diagnostic::warning("InvalidMacroAnnotation", message).at(&at.place)
    };
    let documented: Vec<&str> =
        arguments.iter().map(|argument| argument["name"].as_str().unwrap_or_default()).collect();
    let mut found = Vec::new();
    if documented != parameters {
        let agreeing = documented.iter().zip(parameters).take_while(|(a, b)| a == b).count();
        let message = format!(
            "`{name}` takes ({}), and its entry lists ({})",
            parameters.join(", "),
            documented.join(", ")
        );
        let first_other = &listed[agreeing.min(listed.len() - 1)];
        found.push(warning(message, first_other.get("name").unwrap_or(first_other)));
    }
    for (argument, yaml) in arguments.iter().zip(listed) {
        let Some(kind) = argument["type"].as_str() else { continue };
        let packed = kind.replace([' ', '\t'], "");
        if !packed.is_empty() && !is_type(&packed) {
            let message = format!("`{kind}` is not one of dbt's types for a macro's argument");
            found.push(warning(message, yaml.get("type").unwrap_or(yaml)).hint(
                "write string, bool, integer, float, relation, column, any, list[T], dict[K, V] or optional[T]",
            ));
        }
    }
    found
}

fn is_type(text: &str) -> bool {
    const DEEPEST: usize = 32;
    text.matches('[').count() <= DEEPEST && after_type(text) == Some("")
}

/// What follows the type with which `text` starts.
fn after_type(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    match name {
        "str" | "string" | "bool" | "int" | "integer" | "float" | "any" | "relation" | "column" => {
            Some(rest)
        }
        "list" | "optional" => after_type(rest.strip_prefix('[')?)?.strip_prefix(']'),
        "dict" => {
            let after_key = after_type(rest.strip_prefix('[')?)?;
            after_type(after_key.strip_prefix(',')?)?.strip_prefix(']')
        }
        _ => None,
    }
}

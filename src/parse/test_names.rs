//! A generic test's name and id. They must come out as dbt's do, since saved state is keyed by them.

use crate::jinja::Value;
use crate::manifest::{GenericTest, Ref};
use crate::project::{md5_hex, plain_text};
use crate::{Json, JsonMap};

/// The test's name, and the same cut to a length that any database takes.
pub fn generated_names(test: &GenericTest) -> (String, String) {
    let namespace =
        test.namespace.as_ref().map(|namespace| format!("{namespace}_")).unwrap_or_default();
    let stem = match &test.subject {
        Ref::Source { source, table } => {
            format!("{namespace}source_{}_{source}_{table}", test.name)
        }
        Ref::Node { name, version: Some(v), .. } => {
            format!("{namespace}{}_{name}_v{}", test.name, plain_text(v))
        }
        other => format!("{namespace}{}_{}", test.name, other.name()),
    };
    let mut arguments: Vec<_> = test.kwargs.iter().filter(|(key, _)| *key != "model").collect();
    arguments.sort_by_key(|(key, _)| *key);
    let parts = arguments.into_iter().flat_map(|(_, value)| match value {
        Json::Array(items) => items.iter().collect(),
        Json::Object(fields) => fields.values().collect(),
        one => vec![one],
    });
    let cleaned = |part: &Json| {
        let text = plain_text(part);
        let is_kept = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
        let characters: Vec<char> = text.chars().collect();
        let runs = characters.chunk_by(|a, b| !is_kept(a) && !is_kept(b));
        runs.map(|run| if is_kept(&run[0]) { run[0] } else { '_' }).collect::<String>()
    };
    let name = format!("{stem}_{}", parts.map(cleaned).collect::<Vec<_>>().join("__"));
    if name.chars().count() < 64 {
        return (name.clone(), name);
    }
    let short = format!("{}_{}", stem.chars().take(30).collect::<String>(), md5_hex(&name));
    (name, short)
}

/// The end of a hash over the name and Python's spelling of the call, with keys sorted.
pub fn id_suffix(name: &str, test: &GenericTest) -> String {
    fn spell_fields(fields: &JsonMap) -> String {
        let mut pairs: Vec<_> = fields.iter().collect();
        pairs.sort_by_key(|(key, _)| *key);
        let pairs: Vec<_> = pairs
            .into_iter()
            .map(|(key, value)| format!("{}: {}", Value::from(key).repr(), spell(value)))
            .collect();
        format!("{{{}}}", pairs.join(", "))
    }
    fn spell(value: &Json) -> String {
        match value {
            Json::Object(fields) => spell_fields(fields),
            Json::Array(items) => {
                format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
            scalar => Value::from(plain_text(scalar)).repr(),
        }
    }
    let kwargs = spell_fields(&test.kwargs);
    let namespace = test.namespace.as_deref().unwrap_or("None");
    md5_hex(&format!(
        "{name}{{'kwargs': {kwargs}, 'name': '{}', 'namespace': '{namespace}'}}",
        test.name
    ))
    .split_off(22)
}

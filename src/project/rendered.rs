//! A YAML value with its Jinja rendered, for both artifacts and templates.

use std::sync::Arc;

use super::yaml::{Shape, Yaml};
use super::{BaseContext, compile_scalar};
use crate::Json;
use crate::diagnostic::Result;
use crate::jinja::{self, Value};

pub struct Rendered {
    pub json: Json,
    /// What a template sees, where JSON cannot hold that: a date, or a key that is a number.
    pub typed: Option<Value>,
}

impl Rendered {
    /// Each text in it is rendered; a lone `{{ expression }}` keeps its type.
    pub fn of(yaml: &Yaml, base_context: &Arc<BaseContext>) -> Result<Rendered> {
        Ok(match (&yaml.shape, yaml.as_str()) {
            (_, Some(text)) if jinja::has_jinja(text) => {
                let value =
                    base_context.interpreter().render_native(&compile_scalar(text, &yaml.place)?);
                let value = value.map_err(|error| error.at(&yaml.place))?;
                let json = if value.is_undefined() { Json::from("") } else { value.to_json() };
                Rendered { json, typed: value.beyond_json() }
            }
            // As Jinja would: it drops one closing line break, a folded scalar's included.
            (_, Some(text)) => {
                Rendered { json: text.strip_suffix('\n').unwrap_or(text).into(), typed: None }
            }
            (Shape::Scalar(scalar), _) => {
                let value = scalar.to_value();
                // Where dbt renders YAML, a date that is written out becomes its ISO text.
                let typed = if value.is_temporal() { None } else { value.beyond_json() };
                Rendered { json: value.to_json(), typed }
            }
            (Shape::List(items), _) => {
                let items = items.iter().map(|item| Rendered::of(item, base_context));
                let items = items.collect::<Result<Vec<_>>>()?;
                let is_typed = items.iter().any(|item| item.typed.is_some());
                let typed = is_typed.then(|| items.iter().map(Rendered::to_value).collect());
                Rendered { json: items.into_iter().map(|item| item.json).collect(), typed }
            }
            (Shape::Map(entries), _) => {
                let pairs = entries.iter().map(|e| Ok((e, Rendered::of(&e.value, base_context)?)));
                let pairs = pairs.collect::<Result<Vec<_>>>()?;
                let is_typed = pairs
                    .iter()
                    .any(|(entry, value)| !entry.has_text_key() || value.typed.is_some());
                let typed = is_typed.then(|| {
                    Value::dict(pairs.iter().map(|(entry, value)| (entry.key(), value.to_value())))
                });
                let fields = pairs.into_iter().map(|(entry, value)| (&*entry.name, value.json));
                Rendered { json: fields.collect(), typed }
            }
        })
    }

    pub fn to_value(&self) -> Value {
        Value::restored(&self.json, self.typed.as_ref())
    }

    /// For two mappings: adds the entries of `later`, which replace its own.
    pub fn merge(&mut self, later: Rendered) {
        if self.typed.is_some() || later.typed.is_some() {
            let entries = [&*self, &later].map(|each| each.to_value().entries());
            self.typed = Some(Value::dict(entries.into_iter().flatten().flatten()));
        }
        if let (Json::Object(own), Json::Object(more)) = (&mut self.json, later.json) {
            own.extend(more);
        }
    }
}

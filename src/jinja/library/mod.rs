//! Jinja2's filters, tests and global functions, with the filters that dbt adds.

mod conversions;
mod generators;
mod globals;
mod html;
mod pprint;
mod sequences;
mod tests;
mod text;
mod wordwrap;

pub use conversions::{check_converted, is_conversion};
pub use globals::{Namespace, global};
pub use tests::{TESTS, Test};

use super::python::{access, methods::no_arguments, strings};
use super::{Args, Interpreter, Value};
use crate::diagnostic::{Diagnostic, Result};

pub type Filter = fn(&mut Interpreter, Value, Args) -> Result<Value>;

/// Filters or tests by name. A template looks each up once, when it is compiled.
pub struct Table<F: 'static> {
    kind: &'static str,
    entries: &'static [(&'static str, F)],
}

impl<F: Copy> Table<F> {
    fn get(&self, name: &str) -> Option<(&'static str, F)> {
        self.entries.iter().find(|(known, _)| *known == name).copied()
    }

    pub fn find(&self, name: &str) -> Result<(&'static str, F)> {
        self.get(name).ok_or_else(|| {
            let error = Diagnostic::error(format!("there is no {} named `{name}`", self.kind));
            error.suggest(name, self.entries.iter().map(|(known, _)| known))
        })
    }
}

pub static FILTERS: Table<Filter> = Table {
    kind: "filter",
    entries: &[
        ("abs", conversions::abs),
        ("as_bool", conversions::as_bool),
        ("as_native", conversions::as_native),
        ("as_number", conversions::as_number),
        ("as_text", conversions::as_text),
        ("attr", attr),
        ("batch", generators::batch),
        ("capitalize", |_, value, args| {
            text::recased(value, args, "capitalize", strings::capitalize)
        }),
        ("center", text::center),
        ("count", sequences::length),
        ("d", default),
        ("default", default),
        ("dictsort", sequences::dictsort),
        ("e", html::escape),
        ("escape", html::escape),
        ("filesizeformat", text::filesizeformat),
        ("first", sequences::first),
        ("float", conversions::float),
        ("forceescape", html::forceescape),
        ("format", text::format),
        ("groupby", sequences::groupby),
        ("indent", text::indent),
        ("int", conversions::int),
        ("is_list", |_, value, args| {
            no_arguments("is_list", args, matches!(value, Value::List(_)))
        }),
        ("items", generators::items),
        ("join", sequences::join),
        ("last", sequences::last),
        ("length", sequences::length),
        ("list", |vm, value, args| no_arguments("list", args, vm.items_of(&value)?)),
        ("lower", |_, value, args| text::recased(value, args, "lower", str::to_lowercase)),
        ("map", generators::map),
        ("max", |vm, value, args| sequences::extreme(vm, value, args, "max")),
        ("min", |vm, value, args| sequences::extreme(vm, value, args, "min")),
        ("pprint", pprint::pprint),
        ("random", sequences::random),
        ("reject", |_, value, args| generators::select(value, args, "reject")),
        ("rejectattr", |_, value, args| generators::select(value, args, "rejectattr")),
        ("replace", text::replace),
        ("reverse", generators::reverse),
        ("round", conversions::round),
        ("safe", html::safe),
        ("select", |_, value, args| generators::select(value, args, "select")),
        ("selectattr", |_, value, args| generators::select(value, args, "selectattr")),
        ("slice", generators::slice),
        ("sort", sequences::sort),
        ("string", conversions::string),
        ("striptags", html::striptags),
        ("sum", sequences::sum),
        ("title", text::title),
        ("tojson", text::tojson),
        ("trim", text::trim),
        ("truncate", text::truncate),
        ("unique", generators::unique),
        ("upper", |_, value, args| text::recased(value, args, "upper", str::to_uppercase)),
        ("urlencode", text::urlencode),
        ("urlize", html::urlize),
        ("wordcount", text::wordcount),
        ("wordwrap", wordwrap::wordwrap),
        ("xmlattr", html::xmlattr),
    ],
};

fn default(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [fallback, if_false] = args.bind("default", 0, ["default_value", "boolean"])?;
    let is_missing =
        value.is_undefined() || (if_false.is_some_and(|yes| yes.is_true()) && !value.is_true());
    Ok(if is_missing { fallback.unwrap_or_else(|| "".into()) } else { value })
}

/// Unlike `a.name`, it does not find a dict's items.
fn attr(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [name] = args.exactly("attr", ["name"])?;
    let name = name.need_str()?;
    let found = access::attribute(&value, name)
        .filter(|found| value.as_dict().is_none() || found.type_name() == "method");
    Ok(found.unwrap_or_else(|| Value::undefined(name)))
}

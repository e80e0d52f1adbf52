//! The arguments with which a generic test's macro is called.

use std::sync::Arc;

use super::scope::{Phase, Scope};
use crate::diagnostic::{Place, Result};
use crate::jinja::{self, Args, Interpreter, Value};
use crate::lock;
use crate::manifest::{ConfigKey, GenericTest, Ref};
use crate::project::compile_scalar;

pub fn test_arguments(
    scope: &Arc<Scope>,
    vm: &mut Interpreter,
    test: &GenericTest,
    place: &Place,
) -> Result<Args> {
    let mut args = Args::default();
    for (name, written) in &test.kwargs {
        let value = match name.as_str() {
            "model" => subject(scope, vm, &test.subject)?,
            "column_name" => Value::from_json(written),
            _ => {
                let typed = test.typed_kwargs.iter().find(|(known, _)| known == name);
                let written = Value::restored(written, typed.map(|(_, typed)| typed));
                match &scope.phase {
                    // As in dbt, the macros that an argument calls count only once the test has run.
                    Phase::Parse(parsing) => {
                        let known = lock(&parsing.declared).macros.len();
                        let value = rendered(vm, written, place)?;
                        lock(&parsing.declared).macros.truncate(known);
                        value
                    }
                    Phase::Run(_) => rendered(vm, written, place)?,
                }
            }
        };
        args = args.with(name, value);
    }
    Ok(args)
}

/// Through whatever `ref` and `source` mean in this project.
fn subject(scope: &Arc<Scope>, vm: &mut Interpreter, subject: &Ref) -> Result<Value> {
    let relation = scope.call_ref(vm, subject)?;
    let is_filtered =
        scope.node.as_ref().is_some_and(|node| node.config.text(ConfigKey::Where).is_some());
    if is_filtered || !scope.globals.has_only_our_tests(scope.package) {
        return scope.call_in(vm, "get_where_subquery", Args::of([relation]));
    }
    Ok(relation)
}

fn rendered(vm: &mut Interpreter, written: Value, place: &Place) -> Result<Value> {
    match &written {
        Value::Str(text) if is_bare_call(text) => {
            vm.render_native(&compile_scalar(&format!("{{{{ {text} }}}}"), place)?)
        }
        Value::Str(text) if jinja::has_jinja(text) => {
            vm.render_native(&compile_scalar(text, place)?)
        }
        // Jinja drops one closing line break from any text, a folded scalar's included.
        Value::Str(text) if let Some(line) = text.strip_suffix('\n') => Ok(line.into()),
        Value::List(items) => {
            items.to_vec().into_iter().map(|item| rendered(vm, item, place)).collect()
        }
        Value::Dict(fields) => {
            let pairs = fields.entries().into_iter();
            let pairs = pairs.map(|(key, value)| Ok((key, rendered(vm, value, place)?)));
            Ok(Value::dict(pairs.collect::<Result<Vec<_>>>()?))
        }
        _ => Ok(written),
    }
}

/// `to: ref('orders')` needs no braces.
fn is_bare_call(text: &str) -> bool {
    let call = text.trim().split_once('(').filter(|(_, rest)| rest.ends_with(')'));
    call.is_some_and(|(name, _)| {
        matches!(name.trim_end(), "ref" | "source" | "var" | "env_var" | "doc")
    })
}

impl Scope {
    /// Makes the call that `wanted` stands for.
    pub fn call_ref(self: &Arc<Self>, vm: &mut Interpreter, wanted: &Ref) -> Result<Value> {
        match wanted {
            Ref::Source { source, table } => {
                self.call_in(vm, "source", Args::of([source.into(), table.into()]))
            }
            Ref::Node { package, name, version } => {
                let args = Args::of(package.iter().chain([name]).map(Value::from));
                self.call_in(
                    vm,
                    "ref",
                    version.iter().fold(args, |args, v| args.with("version", Value::from_json(v))),
                )
            }
            other => crate::bail!("{other} is no relation"),
        }
    }
}

//! The names that every template sees, in YAML as in SQL: `var`, `env_var`, `target` and helpers.

use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::Rendered;
use super::text::{md5_hex, plain_text};
use super::yaml::Yaml;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::invocation::Invocation;
use crate::jinja::{self, Args, Dict, Host, Interpreter, Keys, Object, Template, Value};
use crate::secrets::SECRET_PREFIX;
use crate::{DBT_VERSION, Json, bail, lock};

/// Something outside the project's files that a value depends on.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Env(String),
    Var(String),
    Target,
}

impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Input::Env(name) => write!(f, "env_var('{name}')"),
            Input::Var(name) => write!(f, "var('{name}')"),
            Input::Target => f.write_str("target"),
        }
    }
}

/// Where a template stands, which decides what `var` and `env_var` allow.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// `profiles.yml` and `packages.yml`, the only files that may read secrets.
    Credentials,
    Yaml,
    /// SQL while the project is parsed: a missing variable is no error yet.
    Parsing,
    Running,
}

pub struct BaseContext {
    pub invocation: Arc<Invocation>,
    pub usage: Usage,
    pub vars: Dict,
    /// Further names, such as `target`.
    pub names: Vec<(&'static str, Value)>,
    /// Stand-ins for the environment, from a unit test.
    pub env: Option<Dict>,
    inputs: Mutex<Vec<Input>>,
    /// Of the lists and mappings that were handed out, so that no other template sees them changed.
    copies: Mutex<Vec<(Input, Value)>>,
}

impl BaseContext {
    /// Sees the variables of the command line only.
    pub fn new(invocation: &Arc<Invocation>, usage: Usage) -> Self {
        let vars = invocation.vars.clone();
        Self {
            invocation: invocation.clone(),
            usage,
            vars,
            names: Vec::new(),
            env: None,
            inputs: Mutex::default(),
            copies: Mutex::default(),
        }
    }

    pub fn with(mut self, name: &'static str, value: Value) -> Self {
        self.names.push((name, value));
        self
    }

    /// What templates have read since this was last asked.
    pub fn take_inputs(&self) -> Vec<Input> {
        std::mem::take(&mut lock(&self.inputs))
    }

    pub fn note_input(&self, input: Input) {
        let mut inputs = lock(&self.inputs);
        if !inputs.contains(&input) {
            inputs.push(input);
        }
    }

    fn own_copy(&self, input: Input, shared: &Value) -> Value {
        if !matches!(shared, Value::List(_) | Value::Dict(_) | Value::Tuple(_)) {
            return shared.clone();
        }
        let mut copies = lock(&self.copies);
        if let Some((_, copy)) = copies.iter().find(|(known, _)| *known == input) {
            return copy.clone();
        }
        let copy = shared.deep_copy();
        copies.push((input, copy.clone()));
        copy
    }

    /// The value with each text in it rendered; a lone `{{ expression }}` keeps its type.
    pub fn render(self: &Arc<Self>, yaml: &Yaml) -> Result<Json> {
        Ok(Rendered::of(yaml, self)?.json)
    }

    /// A scalar, rendered, as text.
    pub fn text(self: &Arc<Self>, yaml: &Yaml) -> Result<String> {
        match self.render(yaml)? {
            Json::Array(_) | Json::Object(_) => {
                Err(yaml.error("expected text here, not a list or mapping"))
            }
            scalar => Ok(plain_text(&scalar)),
        }
    }

    /// The text under `key`, unless it is absent or comes out as none.
    pub fn field(self: &Arc<Self>, yaml: &Yaml, key: &str) -> Result<Option<String>> {
        let Some(value) = yaml.get(key) else { return Ok(None) };
        match self.render(value)? {
            Json::Null => Ok(None),
            Json::Array(_) | Json::Object(_) => Err(value.error(format!("`{key}` must be text"))),
            Json::String(text) => Ok(Some(text)),
            scalar => Ok(Some(plain_text(&scalar))),
        }
    }

    pub fn interpreter(self: &Arc<Self>) -> Interpreter {
        Interpreter::new(Rc::new(self.clone()))
    }

    fn var(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let [name, default] = args.bind("var", 1, ["var_name", "default"])?;
        let name = name.unwrap_or_default().to_string();
        let found = self.vars.get(&name);
        self.note_input(Input::Var(name.clone()));
        let in_sql = matches!(self.usage, Usage::Parsing | Usage::Running);
        match (found, default) {
            // A variable may hold a call such as `{{ ref('orders') }}`, made where it is used.
            (Some(Value::Str(text)), _) if in_sql && jinja::has_jinja(&text) => {
                Ok(render_text(vm, &text)?.into())
            }
            (Some(value), _) => Ok(self.own_copy(Input::Var(name), &value)),
            (None, Some(default)) => Ok(default),
            (None, None) if self.usage == Usage::Parsing => Ok(Value::None),
            (None, None) => {
                let known = self.vars.entries().into_iter().map(|(name, _)| name.to_string());
                let error = Diagnostic::error(format!(
                    "the variable `{name}` is not set and has no default"
                ));
                Err(error
                    .hint(format!("set it with --vars '{{{name}: ...}}'"))
                    .suggest(&name, known))
            }
        }
    }

    fn env_var(&self, _: &mut Interpreter, args: Args) -> Result<Value> {
        let [name, default] = args.bind("env_var", 1, ["var", "default"])?;
        let name = name.unwrap_or_default().to_string();
        if name.starts_with(SECRET_PREFIX) && self.usage != Usage::Credentials {
            bail!("`{name}` is a secret, which only profiles.yml and packages.yml may read");
        }
        self.note_input(Input::Env(name.clone()));
        let stand_in = self.env.as_ref().and_then(|env| env.get(&name));
        stand_in.or_else(|| std::env::var(&name).ok().map(Value::from)).or(default).ok_or_else(
            || {
                Diagnostic::error(format!("the environment variable `{name}` is not set"))
                    .hint(format!("export it, or give a default: env_var('{name}', '...')"))
            },
        )
    }

    fn log(&self, _: &mut Interpreter, args: Args) -> Result<Value> {
        let [message, info] = args.bind("log", 1, ["msg", "info"])?;
        let message = message.unwrap_or_default().to_string();
        match info.is_some_and(|info| info.is_true()) {
            true => self.invocation.listener.template_info(&message),
            false => self.invocation.listener.template_debug(&message),
        }
        Ok("".into())
    }

    fn print(&self, _: &mut Interpreter, args: Args) -> Result<Value> {
        let [message] = args.bind("print", 1, ["msg"])?;
        self.invocation.listener.print(&message.unwrap_or_default().to_string());
        Ok("".into())
    }
}

impl Host for Arc<BaseContext> {
    fn is_cancelled(&self) -> bool {
        self.invocation.cancel.is_cancelled()
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        let method = |call| {
            Some(Value::object(Method { base_context: self.clone(), is_var: name == "var", call }))
        };
        let function = |call: jinja::NativeFn| Some(Value::Function(call));
        let args = &self.invocation.args;
        match name {
            "var" => method(BaseContext::var),
            "env_var" => method(BaseContext::env_var),
            "log" => method(BaseContext::log),
            "print" => method(BaseContext::print),
            "dbt_version" => Some(DBT_VERSION.into()),
            "invocation_id" => Some((&self.invocation.id).into()),
            "run_started_at" => Some(Value::utc_datetime(self.invocation.started)),
            "thread_id" => Some(std::thread::current().name().unwrap_or("MainThread").into()),
            // What dbt gives while it traces nothing.
            "otel_trace_id" => function(|_, _| Ok("0".repeat(32).into())),
            "otel_span_id" => function(|_, _| Ok("0".repeat(16).into())),
            "modules" => Some(jinja::modules()),
            "flags" => Some(Value::object(Flags(self.invocation.clone()))),
            "invocation_args_dict" => {
                Some(Value::dict(args.iter().map(|(k, v)| (k, Value::from_json(v)))))
            }
            "tojson" => function(|_, args| dump("tojson", args, jinja::to_json_text)),
            "toyaml" => function(|_, args| {
                dump("toyaml", args, |value, sort| Ok(jinja::to_yaml_text(value, sort)))
            }),
            "fromjson" => {
                function(|_, args| load("fromjson", "string", args, jinja::from_json_text))
            }
            "fromyaml" => function(|_, args| {
                load("fromyaml", "value", args, |text| {
                    Ok(Yaml::parse_text("fromyaml", text)?.to_value())
                })
            }),
            "set" => function(|_, args| {
                let [items, default] = args.bind("set", 1, ["value", "default"])?;
                Ok(jinja::set_of(&items.unwrap_or_default()).unwrap_or(default.unwrap_or_default()))
            }),
            "set_strict" => function(|_, args| {
                let [items] = args.bind("set_strict", 1, ["value"])?;
                jinja::set_of(&items.unwrap_or_default())
            }),
            "zip" => function(|_, mut args| {
                let default = args.named.pop().map(|(_, default)| default);
                Ok(jinja::zip(&args.positional).unwrap_or(default.unwrap_or_default()))
            }),
            "zip_strict" => function(|_, args| jinja::zip(&args.positional)),
            "local_md5" => function(|_, args| {
                let [text] = args.bind("local_md5", 1, ["value"])?;
                Ok(md5_hex(&text.unwrap_or_default().to_string()).into())
            }),
            "diff_of_two_dicts" => function(diff_of_two_dicts),
            _ => {
                let (_, value) = self.names.iter().find(|(known, _)| *known == name)?;
                if name == "target" {
                    self.note_input(Input::Target);
                    return Some(self.own_copy(Input::Target, value));
                }
                Some(value.clone())
            }
        }
    }
}

struct Method {
    base_context: Arc<BaseContext>,
    is_var: bool,
    call: fn(&BaseContext, &mut Interpreter, Args) -> Result<Value>,
}

impl Object for Method {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        (self.call)(&self.base_context, vm, args)
    }

    fn has_method(&self, name: &str) -> bool {
        self.is_var && name == "has_var"
    }

    fn call_method(&self, _: &mut Interpreter, _: &str, args: Args) -> Result<Value> {
        let [name] = args.bind("has_var", 1, ["var_name"])?;
        Ok(self.base_context.vars.get(&name.unwrap_or_default().to_string()).is_some().into())
    }
}

struct Flags(Arc<Invocation>);

impl Object for Flags {
    fn type_name(&self) -> &'static str {
        "Flags"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let key = name.to_lowercase();
        self.0.args.get(&key).map(Value::from_json).or_else(|| match key.as_str() {
            "indirect_selection" => Some("eager".into()),
            "log_format" => Some("default".into()),
            _ => None,
        })
    }
}

fn dump(name: &str, args: Args, write: fn(&Value, Keys) -> Result<String>) -> Result<Value> {
    let [value, default, sort] = args.bind(name, 1, ["value", "default", "sort_keys"])?;
    let text =
        write(&value.unwrap_or_default(), Keys::sorted_if(sort.is_some_and(|sort| sort.is_true())));
    text.map(Value::from).or_else(|error| default.ok_or(error))
}

fn load(name: &str, parameter: &str, args: Args, read: fn(&str) -> Result<Value>) -> Result<Value> {
    let [text, default] = args.bind(name, 1, [parameter, "default"])?;
    Ok(read(&text.unwrap_or_default().to_string()).unwrap_or(default.unwrap_or_default()))
}

/// For each key of the first mapping, the items that the second lacks, letter case aside.
fn diff_of_two_dicts(_: &mut Interpreter, args: Args) -> Result<Value> {
    let dicts = args.bind("diff_of_two_dicts", 2, ["dict_a", "dict_b"])?;
    let [first, second] =
        dicts.map(|dict| dict.as_ref().and_then(Value::as_dict).map_or(Vec::new(), Dict::entries));
    let same = |a: &Value, b: &Value| a.to_string().to_lowercase() == b.to_string().to_lowercase();
    let difference = Dict::default();
    for (key, items) in first {
        let others = second
            .iter()
            .find(|(other, _)| same(&key, other))
            .map_or(Ok(Vec::new()), |(_, v)| v.items())?;
        let mut items = items.items()?;
        items.retain(|item| !others.iter().any(|other| same(item, other)));
        if !items.is_empty() {
            difference.insert(key, items);
        }
    }
    Ok(difference.into())
}

/// Compiles the text of a YAML scalar.
pub fn compile_scalar(text: &str, place: &Place) -> Result<Template> {
    let place = place.narrowed_to(text);
    Template::compile(text, &place).or_else(|error| match text.contains("\\\"") {
        // Inside single quotes YAML keeps the backslash of `\"`, which can only have meant a quote.
        true => Template::compile(&text.replace("\\\"", "\""), &place).map_err(|_| error),
        false => Err(error),
    })
}

/// Renders text that a running template has made, with that template's names.
pub fn render_text(vm: &mut Interpreter, text: &str) -> Result<String> {
    let place = Place::whole(&crate::diagnostic::SourceFile::new("<a rendered string>", text));
    vm.render(&Template::compile(text, &place)?)
}

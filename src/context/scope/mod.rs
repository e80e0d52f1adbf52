//! The names that one node's templates see, and what they did with them.

mod namespaces;

use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock};

use self::namespaces::{Names, Namespace};
use super::builtins::BUILT_IN;
use super::globals::{Globals, Runtime};
use super::macros::MacroInfo;
use super::relation::Relation;
use super::table::Table;
use super::{adapter, config, exceptions, refs, results, text, views};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::engine::{Rows, Session};
use crate::invocation::Period;
use crate::jinja::{Args, Dict, Host, Interpreter, Macro, Object, Value};
use crate::manifest::{ConfigKey, Kind, Node, NodeId, Ref, Setting};
use crate::project::{BaseContext, PackageId, Usage, render_text};
use crate::{HashMap, lock};

pub struct Scope {
    pub globals: Arc<Globals>,
    pub package: PackageId,
    pub node: Option<Arc<Node>>,
    pub base_context: Arc<BaseContext>,
    /// Absent while parsing, when `execute` is false.
    pub(super) live: Option<(Arc<Runtime>, Arc<Session>)>,
    /// The period that a microbatch model is being built for, with its name.
    pub batch: Option<(String, Period)>,
    /// A unit test's stand-ins: for nodes, and for macros and other names.
    pub fixtures: Option<HashMap<NodeId, Relation>>,
    pub stand_ins: Vec<(String, Value)>,
    pub(super) recorded: Mutex<Recorded>,
    names: Mutex<Vec<(&'static str, Value)>>,
    pub(super) results: Dict,
    pub(super) model: OnceLock<Value>,
    /// What templates have put into `context`.
    added: OnceLock<Dict>,
}

#[derive(Default)]
pub struct Recorded {
    pub refs: Vec<(Ref, Place)>,
    pub settings: Vec<Setting>,
    pub macros: Vec<Arc<str>>,
    pub(super) ephemerals: Vec<NodeId>,
    /// The node's main statement.
    pub written: Option<String>,
}

impl Scope {
    pub fn parsing(globals: &Arc<Globals>, package: PackageId, node: Option<&Arc<Node>>) -> Scope {
        Scope::new(globals, package, node, None, Usage::Parsing)
    }

    /// For a naming macro, to which a variable that is not set is an error at once.
    pub fn naming(globals: &Arc<Globals>, package: PackageId) -> Scope {
        Scope::new(globals, package, None, None, Usage::Running)
    }

    pub fn running(
        runtime: &Arc<Runtime>,
        session: &Arc<Session>,
        node: Option<&Arc<Node>>,
    ) -> Scope {
        let package =
            node.map_or(PackageId::ROOT, |node| runtime.globals.package_index(&node.package));
        Scope::new(
            &runtime.globals,
            package,
            node,
            Some((runtime.clone(), session.clone())),
            Usage::Running,
        )
    }

    fn new(
        globals: &Arc<Globals>,
        package: PackageId,
        node: Option<&Arc<Node>>,
        live: Option<(Arc<Runtime>, Arc<Session>)>,
        usage: Usage,
    ) -> Scope {
        Scope {
            globals: globals.clone(),
            package,
            node: node.cloned(),
            base_context: Arc::new(globals.base_context(package, usage)),
            live,
            batch: None,
            fixtures: None,
            stand_ins: Vec::new(),
            recorded: Mutex::default(),
            names: Mutex::default(),
            results: Dict::default(),
            model: OnceLock::new(),
            added: OnceLock::new(),
        }
    }

    pub fn interpreter(self: &Arc<Self>) -> Interpreter {
        Interpreter::new(Rc::new(self.clone())).lenient(self.live.is_none())
    }

    pub fn runtime(&self) -> Result<&Arc<Runtime>> {
        self.live.as_ref().map(|(runtime, _)| runtime).ok_or_else(not_running)
    }

    pub fn session(&self) -> Result<&Arc<Session>> {
        self.live.as_ref().map(|(_, session)| session).ok_or_else(not_running)
    }

    pub fn define(&self, name: &'static str, value: impl Into<Value>) {
        lock(&self.names).push((name, value.into()));
    }

    pub fn defined(&self, name: &str) -> Option<Value> {
        lock(&self.names)
            .iter()
            .rev()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.clone())
    }

    /// Gives the templates the node's compiled SQL.
    pub fn define_sql(&self, sql: &str) {
        let sql = Value::from(sql);
        self.define("sql", sql.clone());
        self.define("compiled_code", sql.clone());
        if let Some(model) = self.model.get().and_then(Value::as_dict) {
            views::add_code(model, &sql);
        }
    }

    pub fn take_recorded(&self) -> Recorded {
        std::mem::take(&mut lock(&self.recorded))
    }

    /// The ephemeral models that `ref` has named since this was last asked.
    pub fn take_ephemerals(&self) -> Vec<NodeId> {
        std::mem::take(&mut lock(&self.recorded).ephemerals)
    }

    pub fn take_macros(&self) -> Vec<Arc<str>> {
        std::mem::take(&mut lock(&self.recorded).macros)
    }

    /// Notes the node's main statement, for `target/run`.
    pub fn write(&self, sql: &str) {
        lock(&self.recorded).written = Some(sql.to_owned());
    }

    /// Stores rows as `statement` would.
    pub fn store_rows(&self, name: &str, rows: Rows) -> Result<()> {
        results::keep(
            self,
            Some(name.into()),
            results::Response::of(rows.changed),
            Some(Table::of(rows)),
        )
        .map(drop)
    }

    /// The result that `statement` stored under this name.
    pub fn result(&self, name: &str) -> Option<Value> {
        self.results.get(name)
    }

    /// Calls what `name` or `package.name` means here.
    pub fn call(self: &Arc<Self>, name: &str, args: Args) -> Result<Value> {
        self.call_in(&mut self.interpreter(), name, args)
    }

    pub fn call_in(
        self: &Arc<Self>,
        vm: &mut Interpreter,
        name: &str,
        args: Args,
    ) -> Result<Value> {
        let callee = match name.split_once('.') {
            Some((namespace, name)) => {
                self.lookup(namespace).and_then(|namespace| namespace.attr(name))
            }
            None => self.lookup(name),
        };
        let missing =
            || Diagnostic::error(format!("there is no macro `{name}`")).suggest(name, self.names());
        vm.call(&callee.ok_or_else(missing)?, args)
    }

    pub fn this(&self) -> Option<Relation> {
        let node = self.node.as_ref().filter(|node| node.kind != Kind::Operation)?;
        Some(Relation::of(node, &self.globals))
    }

    fn stand_in(&self, name: &str) -> Option<Value> {
        self.stand_ins.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }

    /// dbt's own names, whatever macros a project has.
    fn provided(self: &Arc<Self>, name: &str) -> Option<Value> {
        let function = |call| Some(Value::object(Function { scope: self.clone(), call }));
        let (node, target) = (self.node.as_deref(), &self.globals.target);
        let hooks = |key| node.and_then(|node| node.config.get(key)).map(Value::from_json);
        match name {
            "ref" => function(refs::reference),
            "source" => function(refs::source),
            "metric" => function(refs::metric),
            "config" => Some(Value::object(config::ConfigValue(self.clone()))),
            "adapter" => Some(Value::object(adapter::Adapter(self.clone()))),
            "exceptions" => Some(Value::object(exceptions::Exceptions(self.clone()))),
            "api" => Some(super::api::api(&self.globals)),
            "execute" => Some(self.live.is_some().into()),
            "this" => Some(self.this().map_or(Value::None, Value::object)),
            "model" => Some(self.model.get_or_init(|| views::model(self)).clone()),
            "schema" => Some(node.map_or(&target.schema, |node| &node.schema).into()),
            "database" => Some(node.map_or(&target.database, |node| &node.database).into()),
            "graph" => Some(
                self.runtime().map_or_else(|_| Dict::default().into(), |runtime| runtime.graph()),
            ),
            "selected_resources" => {
                let ids = |runtime: &Arc<Runtime>| {
                    runtime.selected.iter().map(|id| runtime.manifest[*id].id.clone()).collect()
                };
                Some(self.runtime().map_or_else(|_| Vec::new().into(), ids))
            }
            "defer_relation" => {
                let theirs = self
                    .runtime()
                    .ok()
                    .zip(node)
                    .and_then(|(runtime, node)| runtime.defer_relation(node));
                Some(theirs.map(|name| Value::object(Relation::named(name))).into())
            }
            "pre_hooks" => hooks(ConfigKey::PreHook),
            "post_hooks" => hooks(ConfigKey::PostHook),
            "builtins" => Some(Value::object(Names { scope: self.clone(), with_macros: false })),
            "context" => Some(Value::object(Names { scope: self.clone(), with_macros: true })),
            "render" => function(|_, vm, args| {
                let [template] = args.bind("render", 1, ["string"])?;
                Ok(render_text(vm, &template.unwrap_or_default().to_string())?.into())
            }),
            "write" => function(|scope, _, args| {
                let [sql] = args.bind("write", 1, ["payload"])?;
                scope.write(&text(sql));
                Ok("".into())
            }),
            "try_or_compiler_error" => function(|_, vm, mut args| {
                let mut leading = args
                    .positional
                    .drain(..args.positional.len().min(2))
                    .collect::<Vec<_>>()
                    .into_iter();
                let (message, callee) = (text(leading.next()), leading.next().unwrap_or_default());
                vm.call(&callee, args).map_err(|_| Diagnostic::error(message))
            }),
            "store_result" => function(results::store),
            "store_raw_result" => function(results::store_raw),
            "load_result" => function(results::load),
            "load_agate_table" => function(results::seed_table),
            "validation" => Some(config::validation()),
            "sql_now" => Some("now()".into()),
            "dbt_metadata_envs" => Some(Value::dict(
                crate::invocation::custom_environment().map(|(k, v)| (k, v.into())),
            )),
            _ => self
                .defined(name)
                .or_else(|| self.base_context.lookup(name))
                .or_else(|| matches!(name, "sql" | "compiled_code").then_some(Value::None)),
        }
    }
}

fn not_running() -> Diagnostic {
    Diagnostic::error("the database cannot be used while the project is parsed")
}

pub(super) fn macro_value(info: &MacroInfo) -> Value {
    Value::Object(info.definition.clone())
}

impl Host for Arc<Scope> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let macros = &self.globals.macros;
        self.stand_in(name)
            .or_else(|| self.added.get()?.get(name))
            .or_else(|| macros.own(self.package, name).map(macro_value))
            .or_else(|| {
                Some(Value::object(Namespace {
                    namespace: macros.namespace(name)?,
                    scope: self.clone(),
                }))
                .filter(|_| !is_core(name))
            })
            .or_else(|| self.provided(name))
            .or_else(|| macros.built_in(name).map(macro_value))
    }

    fn is_cancelled(&self) -> bool {
        self.live.as_ref().map_or_else(
            || self.globals.invocation.cancel.is_cancelled(),
            |(runtime, _)| runtime.engine.is_cancelled(),
        )
    }

    fn entered(&self, called: &Arc<Macro>, depth: usize) {
        if depth == 0 {
            let id = &self.globals.macros.all()[called.id].id;
            let macros = &mut lock(&self.recorded).macros;
            if !macros.contains(id) {
                macros.push(id.clone());
            }
        }
    }

    fn names(&self) -> Vec<String> {
        let macros = &self.globals.macros;
        let namespaces = [self.package, PackageId::ROOT].into_iter().chain(macros.namespace("dbt"));
        let common = ["ref", "source", "config", "var", "env_var"].map(String::from);
        namespaces.flat_map(|namespace| macros.names_in(namespace).cloned()).chain(common).collect()
    }
}

/// Names that nothing works without, and that a project's name therefore does not hide.
fn is_core(name: &str) -> bool {
    matches!(
        name,
        "ref" | "source" | "config" | "adapter" | "target" | "this" | "model" | "var" | "api"
    )
}

type Call = fn(&Arc<Scope>, &mut Interpreter, Args) -> Result<Value>;

struct Function {
    scope: Arc<Scope>,
    call: Call,
}

impl Object for Function {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        (self.call)(&self.scope, vm, args)
    }

    fn is_callable(&self) -> bool {
        true
    }

    /// `builtins.ref.config` is how packages reach the project's own configuration.
    fn attr(&self, name: &str) -> Option<Value> {
        (name == "config").then(|| views::project_config(&self.scope.globals))
    }
}

/// Stands in for a macro, and gives `value` whatever it is called with.
pub fn constant_macro(value: Value) -> Value {
    struct Constant(Value);
    impl Object for Constant {
        fn type_name(&self) -> &'static str {
            "macro"
        }

        fn call(&self, _: &mut Interpreter, _: Args) -> Result<Value> {
            Ok(self.0.clone())
        }
    }
    Value::object(Constant(value))
}

/// Points an error at the project's own files: nobody can edit a built-in macro.
pub fn hide_built_in_frames(mut error: Diagnostic, fallback: &Place) -> Diagnostic {
    let is_built_in = |place: &Place| place.file.name.starts_with(BUILT_IN);
    error.related.retain(|(_, place)| !is_built_in(place));
    if error.place.as_ref().is_none_or(is_built_in) {
        error.place = Some(if error.related.is_empty() {
            fallback.clone()
        } else {
            error.related.remove(0).1
        });
    } else if error.related.is_empty()
        && error.place.as_ref().is_some_and(|place| place.file.name.starts_with('<'))
    {
        error = error.also("from here", fallback);
    }
    error
}

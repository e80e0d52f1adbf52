//! Nodes, results and the project's configuration, as templates see them.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::globals::Globals;
use super::scope::Scope;
use crate::Json;
use crate::diagnostic::Result;
use crate::jinja::{Args, Dict, Interpreter, Object, Value};
use crate::manifest::{Node, NodeResult, iso_time};

/// A node as an object. Most uses read only its name, so the rest is made on demand.
pub struct NodeView {
    node: Arc<Node>,
    fields: OnceLock<Value>,
    more: Vec<(&'static str, Value)>,
}

impl NodeView {
    pub fn new(node: &Arc<Node>) -> NodeView {
        NodeView { node: node.clone(), fields: OnceLock::new(), more: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> NodeView {
        self.more.push((name, value.into()));
        self
    }

    fn fields(&self) -> &Value {
        self.fields.get_or_init(|| node_value(&self.node, &self.node.to_json()))
    }
}

impl Object for NodeView {
    fn type_name(&self) -> &'static str {
        "node"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let node = &self.node;
        match name {
            "name" => Some((&node.name).into()),
            "version" => {
                Some(node.version().map_or(Value::None, |version| Value::from_json(&version.this)))
            }
            "resource_type" => Some(node.kind.name().into()),
            "package_name" => Some(node.package.clone().into()),
            "unique_id" => Some(node.id.clone().into()),
            "fqn" => Some(node.fqn.iter().collect()),
            "identifier" => Some((&node.alias).into()),
            "is_relational" => Some(node.kind.is_refable().into()),
            "is_ephemeral" | "is_ephemeral_model" => Some(node.is_ephemeral().into()),
            // dbt's earlier name for `raw_code`, which naming macros in the wild still read.
            "raw_sql" => Some(node.code.text().into()),
            _ => match self.more.iter().find(|(known, _)| *known == name) {
                Some((_, value)) => Some(value.clone()),
                None => self.fields().attr(name),
            },
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.attr(key.as_str()?)
    }

    fn items(&self) -> Option<Vec<Value>> {
        self.fields().items().ok()
    }

    fn is_true(&self) -> bool {
        true
    }

    fn is_mapping(&self) -> bool {
        true
    }

    fn has_method(&self, name: &str) -> bool {
        name == "to_dict"
    }

    fn call_method(&self, _: &mut Interpreter, _: &str, _: Args) -> Result<Value> {
        Ok(self.to_json().as_ref().map_or(Value::None, Value::from_json))
    }

    fn repr(&self) -> String {
        self.fields().repr()
    }

    fn to_json(&self) -> Option<Json> {
        let mut all = self.node.to_json();
        self.more.iter().for_each(|(name, value)| all[*name] = value.to_json());
        Some(all)
    }
}

/// A node's JSON as a template sees it, with the dates and number keys that JSON has lost.
pub(super) fn node_value(node: &Node, json: &Json) -> Value {
    let fields = Value::from_json(json);
    let restore = |path: &[&str], key: &str, typed: &Value| {
        let owner = path.iter().try_fold(fields.clone(), |owner, name| owner.attr(name));
        if let Some(Value::Dict(owner)) = owner
            && owner.get(key).is_some()
        {
            owner.insert(key, typed.deep_copy());
        }
    };
    for setting in node.config.settings().iter().filter(|setting| setting.typed.is_some()) {
        let Some(typed) = node.config.typed(&setting.key) else { continue };
        restore(&["config"], &setting.key, &typed);
        if setting.key == "meta" {
            restore(&[], "meta", &typed);
        }
    }
    for column in &node.columns {
        let Some(typed) = &column.typed_meta else { continue };
        restore(&["columns", &column.name], "meta", typed);
        restore(&["columns", &column.name, "config"], "meta", typed);
    }
    for (name, typed) in node.generic_test().iter().flat_map(|test| &test.typed_kwargs) {
        restore(&["test_metadata", "kwargs"], name, typed);
    }
    fields
}

/// `model`: a mapping from which, as in dbt, the fields that are none are left out.
pub(super) fn model(scope: &Scope) -> Value {
    let Some(node) = &scope.node else { return Dict::default().into() };
    let mut fields = node.to_json();
    let drop_nones = |fields: &mut Json| {
        fields.as_object_mut().into_iter().for_each(|all| all.retain(|_, v| !v.is_null()))
    };
    drop_nones(&mut fields["config"]);
    fields
        .get_mut("columns")
        .and_then(Json::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
        .for_each(drop_nones);
    drop_nones(&mut fields);
    scope.runtime().iter().for_each(|runtime| runtime.add_defer_relation(node, &mut fields));
    let model = node_value(node, &fields);
    if let (Some(model), Some(sql)) = (model.as_dict(), scope.defined("compiled_code")) {
        add_code(model, &sql);
    }
    if let (Some(model), Some((id, period))) = (model.as_dict(), scope.batch()) {
        let [start, end] = [period.start, period.end].map(Value::utc_datetime);
        model.insert(
            "batch",
            Value::dict([("id", id.into()), ("event_time_start", start), ("event_time_end", end)]),
        );
    }
    model
}

pub(super) fn add_code(model: &Dict, sql: &Value) {
    model.insert("compiled", true);
    model.insert("compiled_code", sql.clone());
    model.insert("compiled_sql", sql.clone());
}

/// One of the `results` that `on-run-end` sees.
pub fn result_value(result: &NodeResult) -> Value {
    let code = result.compiled.as_ref().map(|compiled| compiled.sql());
    let step = |(name, start, end): (&str, _, _)| {
        let fields = |time: fn(Timestamp) -> Value| {
            Value::dict([
                ("name", name.into()),
                ("started_at", time(start)),
                ("completed_at", time(end)),
            ])
        };
        let as_datetime =
            |instant| Value::naive_datetime(jiff::tz::TimeZone::UTC.to_datetime(instant));
        Value::object(Record {
            fields: fields(as_datetime),
            plain: Some(fields(|instant| iso_time(instant).into())),
        })
    };
    let fields = Value::dict([
        ("node", Value::object(NodeView::new(&result.node).with("compiled_code", code))),
        ("status", result.status.name().into()),
        ("message", result.message.clone().into()),
        ("failures", result.failures.into()),
        ("execution_time", result.elapsed().as_secs_f64().into()),
        ("thread_id", (&result.thread).into()),
        ("adapter_response", Value::from_json(&result.adapter_response())),
        ("timing", result.steps().map(step).collect()),
        ("agate_table", Value::None),
        ("batch_results", Value::None),
    ]);
    Value::object(Record { fields, plain: None })
}

/// An object with fields and `to_dict()`.
struct Record {
    fields: Value,
    /// What `to_dict()` gives, where that is not just the fields.
    plain: Option<Value>,
}

impl Object for Record {
    fn type_name(&self) -> &'static str {
        "record"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        self.fields.attr(name)
    }

    fn has_method(&self, name: &str) -> bool {
        name == "to_dict"
    }

    fn call_method(&self, _: &mut Interpreter, _: &str, _: Args) -> Result<Value> {
        Ok(self.to_json().as_ref().map_or(Value::None, Value::from_json))
    }

    fn to_json(&self) -> Option<Json> {
        Some(self.plain.as_ref().unwrap_or(&self.fields).to_json())
    }
}

/// The parts of dbt's runtime configuration that packages reach for.
pub(super) fn project_config(globals: &Globals) -> Value {
    let (invocation, target) = (&globals.invocation, &globals.target);
    let of_package = |package: &crate::project::Package| {
        let spec = |key| {
            package.spec.get(key).map_or_else(|| Dict::default().into(), |value| value.to_value())
        };
        let vars = package.vars().map_or_else(|| Dict::default().into(), |vars| vars.to_value());
        Value::dict([
            ("project_name", package.name.clone().into()),
            ("project_root", package.root.to_string_lossy().into_owned().into()),
            ("version", package.spec.get("version").map(|version| version.to_value()).into()),
            ("models", spec("models")),
            ("seeds", spec("seeds")),
            ("quoting", spec("quoting")),
            (
                "vars",
                Value::object(Record {
                    fields: Value::dict([("vars", vars.clone())]),
                    plain: Some(vars),
                }),
            ),
        ])
    };
    let config = of_package(globals.project.root());
    let packages =
        globals.project.packages.iter().map(|package| (package.name.clone(), of_package(package)));
    let more = [
        ("dependencies", Value::dict(packages)),
        ("profile_name", (&target.profile).into()),
        ("target_name", (&target.name).into()),
        ("threads", target.threads.into()),
        ("credentials", target.to_value()),
        ("cli_vars", Value::from(invocation.vars.clone()).deep_copy()),
        (
            "target_path",
            invocation.args.get("target_path").map_or("target".into(), Value::from_json),
        ),
        (
            "args",
            Value::dict(invocation.args.iter().map(|(key, value)| (key, Value::from_json(value)))),
        ),
    ];
    more.into_iter().for_each(|(key, value)| {
        config.as_dict().into_iter().for_each(|all| all.insert(key, value.clone()))
    });
    config
}

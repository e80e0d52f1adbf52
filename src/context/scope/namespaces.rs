//! The objects through which a template reaches names by a dot: packages, `context` and `builtins`.

use std::sync::Arc;

use super::{Scope, macro_value};
use crate::diagnostic::Result;
use crate::jinja::{Args, Dict, Host, Interpreter, Object, Value};
use crate::lock;
use crate::project::PackageId;

/// A package's macros, under its name.
pub struct Namespace {
    pub scope: Arc<Scope>,
    pub namespace: PackageId,
}

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "package"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let macros = &self.scope.globals.macros;
        let package = macros.namespace_name(self.namespace);
        if self.scope.run().is_some_and(|running| !running.variation.stand_ins.is_empty()) {
            let bare = || self.scope.stand_in(name).filter(|_| package == "dbt");
            if let Some(stand_in) = self.scope.stand_in(&format!("{package}.{name}")).or_else(bare)
            {
                return Some(stand_in);
            }
        }
        if package == "dbt" {
            macros.built_in(name)
        } else {
            macros.in_namespace(self.namespace, name)
        }
        .map(macro_value)
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.attr(key.as_str()?)
    }

    fn items(&self) -> Option<Vec<Value>> {
        let mut names: Vec<_> = self.scope.globals.macros.names_in(self.namespace).collect();
        names.sort();
        Some(names.into_iter().map(Value::from).collect())
    }

    fn is_true(&self) -> bool {
        true
    }

    fn is_mapping(&self) -> bool {
        true
    }
}

/// `context`, and `builtins`, which is the same without a project's overrides.
pub struct Names {
    pub scope: Arc<Scope>,
    pub with_macros: bool,
}

impl Object for Names {
    fn type_name(&self) -> &'static str {
        "context"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        if self.with_macros { self.scope.lookup(name) } else { self.scope.provided(name) }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.attr(key.as_str()?)
    }

    fn is_true(&self) -> bool {
        true
    }

    fn is_mapping(&self) -> bool {
        true
    }

    fn has_method(&self, name: &str) -> bool {
        self.with_macros && name == "update"
    }

    fn call_method(&self, _: &mut Interpreter, _: &str, args: Args) -> Result<Value> {
        let added = self.scope.added.get_or_init(Dict::default);
        let given = args.positional.iter().filter_map(Value::as_dict).flat_map(Dict::entries);
        given.for_each(|(name, value)| added.insert(name, value));
        args.named.into_iter().for_each(|(name, value)| added.insert(&*name, value));
        Ok(Value::None)
    }

    fn items(&self) -> Option<Vec<Value>> {
        let packages =
            self.scope.globals.project.packages.iter().map(|package| package.name.to_string());
        let mut defined = Vec::new();
        if let Some(running) = self.scope.run() {
            defined.extend(lock(&running.defined).iter().map(|(name, _)| (*name).to_owned()));
        }
        Some(
            self.scope
                .names()
                .into_iter()
                .chain(packages)
                .chain(defined)
                .map(Value::from)
                .collect(),
        )
    }
}

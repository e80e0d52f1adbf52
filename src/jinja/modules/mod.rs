//! The Python modules that dbt offers as `modules`. A member is made when it is asked for.

mod datetime;
mod itertools;
mod re;

use super::python::class::{Class, Members};
use super::{Object, Value};

pub fn modules() -> Value {
    Module::named("modules", |name| {
        Some(match name {
            "datetime" => Module::named("datetime", datetime::member),
            "pytz" => Module::named("pytz", datetime::pytz_member),
            "re" => Module::named("re", re::member),
            "itertools" => Module::named("itertools", itertools::member),
            _ => return None,
        })
    })
}

struct Module {
    name: &'static str,
    members: Members,
}

impl Module {
    fn named(name: &'static str, members: Members) -> Value {
        Value::object(Module { name, members })
    }
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "module"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        (self.members)(name)
    }

    fn contains(&self, name: &Value) -> Option<bool> {
        Some(name.as_str().and_then(self.members).is_some())
    }

    fn repr(&self) -> String {
        format!("<module '{}'>", self.name)
    }
}

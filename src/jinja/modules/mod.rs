//! The Python modules that dbt offers as `modules`. A member is made when it is asked for.

mod datetime;
mod itertools;
mod re;

use super::{Args, Interpreter, NativeFn, Object, Value};
use crate::diagnostic::Result;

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

type Members = fn(&str) -> Option<Value>;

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

    fn repr(&self) -> String {
        format!("<module '{}'>", self.name)
    }
}

/// Can be called, and has members too, as `date(...)` and `date.today()`.
struct Class {
    name: &'static str,
    construct: NativeFn,
    members: Members,
}

impl Class {
    fn named(name: &'static str, construct: NativeFn, members: Members) -> Value {
        Value::object(Class { name, construct, members })
    }
}

impl Object for Class {
    fn type_name(&self) -> &'static str {
        "class"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        (self.members)(name)
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        (self.construct)(vm, args)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn repr(&self) -> String {
        format!("<class '{}'>", self.name)
    }
}

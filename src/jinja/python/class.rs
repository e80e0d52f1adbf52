//! A class as a value: it can be called, and has members too, as `date(...)` and `date.today()`.

use std::sync::Arc;

use super::methods;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Interpreter, NativeFn, Object, Value};

pub type Members = fn(&str) -> Option<Value>;

pub struct Class {
    name: &'static str,
    construct: NativeFn,
    members: Members,
}

impl Class {
    pub fn named(name: &'static str, construct: NativeFn, members: Members) -> Value {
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

/// A method of `example`, taken from its class: it is called with an instance as its first argument.
pub fn unbound_method(example: &Value, name: &str) -> Option<Value> {
    methods::find(example, name)?;
    Some(Value::object(UnboundMethod { class: example.type_name(), name: name.into() }))
}

struct UnboundMethod {
    class: &'static str,
    name: Arc<str>,
}

impl Object for UnboundMethod {
    fn type_name(&self) -> &'static str {
        "method"
    }

    fn call(&self, vm: &mut Interpreter, mut args: Args) -> Result<Value> {
        let UnboundMethod { class, name } = self;
        let is_instance = |value: &Value| {
            value.type_name() == *class || (*class, value.type_name()) == ("date", "datetime")
        };
        let instance = args.positional.first().filter(|first| is_instance(first));
        let Some(method) = instance.and_then(|instance| methods::find(instance, name)) else {
            bail!("`{class}.{name}` needs a {class} as its first argument")
        };
        let instance = args.positional.remove(0);
        vm.nested(name, |vm| method.call(vm, &instance, name, args))
    }

    fn is_callable(&self) -> bool {
        true
    }
}

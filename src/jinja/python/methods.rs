//! Finds the method of a value, to call now or to keep for later.

use std::sync::Arc;

use super::{dicts, lists, markup, numbers, strings};
use crate::diagnostic::Result;
use crate::jinja::value::Shared;
use crate::jinja::{Args, Dict, Interpreter, List, Object, Value};

/// A method of `T`. It is told its name, for messages.
pub type MethodOf<T> = fn(&mut Interpreter, &T, &str, Args) -> Result<Value>;

#[derive(Clone, Copy)]
pub enum Method {
    Object,
    Text(MethodOf<str>),
    List(MethodOf<List>),
    Dict(MethodOf<Dict>),
    Any(MethodOf<Value>),
}

pub fn find(receiver: &Value, name: &str) -> Option<Method> {
    match receiver {
        Value::Str(_) => strings::method(name).map(Method::Text),
        Value::Markup(_) => markup::method(name)
            .map(Method::Any)
            .or_else(|| strings::method(name).map(Method::Text)),
        Value::List(_) => lists::method(name)
            .map(Method::List)
            .or_else(|| lists::search_method(name).map(Method::Any)),
        Value::Tuple(_) => lists::search_method(name).map(Method::Any),
        Value::Dict(_) => dicts::reading_method(name)
            .map(Method::Any)
            .or_else(|| dicts::method(name).map(Method::Dict)),
        Value::Object(object) if object.has_method(name) => Some(Method::Object),
        Value::Object(object) if object.is_mapping() => {
            dicts::reading_method(name).map(Method::Any)
        }
        Value::Object(object) if matches!(object.type_name(), "tuple" | "range") => {
            lists::search_method(name).map(Method::Any)
        }
        number if number.is_number() => numbers::method(number, name).map(Method::Any),
        _ => None,
    }
}

impl Method {
    pub fn call(
        self,
        vm: &mut Interpreter,
        receiver: &Value,
        name: &str,
        args: Args,
    ) -> Result<Value> {
        match (self, receiver) {
            (Method::Object, Value::Object(object)) => object.call_method(vm, name, args),
            (Method::Text(method), Value::Str(text)) => {
                vm.spend_on(receiver)?;
                let result = method(vm, text, name, args)?;
                vm.spend_on(&result)?;
                Ok(result)
            }
            (Method::Text(_), Value::Markup(text)) => {
                let args = markup::method_arguments(name, args)?;
                Ok(markup::like(receiver, self.call(vm, &text.clone().into(), name, args)?))
            }
            (Method::List(method), Value::List(list)) => method(vm, list, name, args),
            (Method::Dict(method), Value::Dict(dict)) => method(vm, dict, name, args),
            (Method::Any(method), _) => method(vm, receiver, name, args),
            _ => Err(receiver.is_not(&format!("a value with the method `{name}`"))),
        }
    }
}

/// `a.name` without a call, if it is a method.
pub fn bound(receiver: &Value, name: &str) -> Option<Value> {
    let method = find(receiver, name)?;
    Some(Value::object(BoundMethod {
        receiver: Shared::new(receiver.clone()),
        name: name.into(),
        method,
    }))
}

/// For a method that takes no arguments.
pub fn no_arguments(name: &str, args: Args, result: impl Into<Value>) -> Result<Value> {
    let [] = args.exactly(name, [])?;
    Ok(result.into())
}

struct BoundMethod {
    receiver: Shared<Value>,
    name: Arc<str>,
    method: Method,
}

impl Object for BoundMethod {
    fn type_name(&self) -> &'static str {
        "method"
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let receiver = self.receiver.read().clone();
        vm.nested(&self.name, |vm| self.method.call(vm, &receiver, &self.name, args))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn repr(&self) -> String {
        format!("<built-in method {} of {} object>", self.name, self.receiver.read().type_name())
    }
}

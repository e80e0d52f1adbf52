//! What can follow `is`.

use super::{FILTERS, Table};
use crate::diagnostic::Result;
use crate::jinja::python::markup::is_markup;
use crate::jinja::python::operators::{Comparison, Operator, operate};
use crate::jinja::python::strings::classify;
use crate::jinja::{Args, Value};

#[derive(Clone, Copy)]
pub enum Test {
    Is(fn(&Value) -> bool),
    /// What is left when it is halved.
    Parity(i128),
    /// With the name of its argument.
    Against(&'static str, fn(&Value, &Value) -> Result<bool>),
    Compares(Comparison),
}

impl Test {
    pub fn check(self, name: &str, value: &Value, args: Args) -> Result<bool> {
        match self {
            Test::Is(test) => args.exactly(name, []).map(|[]| test(value)),
            Test::Parity(left) => {
                args.exactly(name, []).and_then(|[]| leaves(value, &Value::Int(2), left))
            }
            Test::Against(argument, test) => {
                args.exactly(name, [argument]).and_then(|[other]| test(value, &other))
            }
            Test::Compares(comparison) => {
                args.exactly(name, ["other"]).and_then(|[other]| comparison.holds(value, &other))
            }
        }
    }
}

pub static TESTS: Table<Test> = Table {
    kind: "test",
    entries: &[
        ("none", Test::Is(Value::is_none)),
        ("defined", Test::Is(|value| !value.is_undefined())),
        ("undefined", Test::Is(Value::is_undefined)),
        ("string", Test::Is(|value| value.as_str().is_some())),
        ("mapping", Test::Is(Value::is_mapping)),
        ("iterable", Test::Is(is_iterable)),
        ("sequence", Test::Is(is_sequence)),
        ("number", Test::Is(Value::is_number)),
        ("integer", Test::Is(|value| matches!(value, Value::Int(_) | Value::BigInt(_)))),
        ("float", Test::Is(|value| matches!(value, Value::Float(_)))),
        ("boolean", Test::Is(|value| matches!(value, Value::Bool(_)))),
        ("true", Test::Is(|value| matches!(value, Value::Bool(true)))),
        ("false", Test::Is(|value| matches!(value, Value::Bool(false)))),
        ("callable", Test::Is(is_callable)),
        ("escaped", Test::Is(is_markup)),
        ("lower", Test::Is(|value| classify(&value.to_text(), "islower") == Some(true))),
        ("upper", Test::Is(|value| classify(&value.to_text(), "isupper") == Some(true))),
        ("filter", Test::Is(|value| FILTERS.get(&value.to_text()).is_some())),
        ("test", Test::Is(|value| TESTS.get(&value.to_text()).is_some())),
        ("even", Test::Parity(0)),
        ("odd", Test::Parity(1)),
        ("divisibleby", Test::Against("num", |value, divisor| leaves(value, divisor, 0))),
        ("sameas", Test::Against("other", is_same)),
        ("in", Test::Against("seq", |value, items| Comparison::In.holds(value, items))),
        ("==", Test::Compares(Comparison::Equal)),
        ("eq", Test::Compares(Comparison::Equal)),
        ("equalto", Test::Compares(Comparison::Equal)),
        ("!=", Test::Compares(Comparison::NotEqual)),
        ("ne", Test::Compares(Comparison::NotEqual)),
        ("<", Test::Compares(Comparison::Less)),
        ("lt", Test::Compares(Comparison::Less)),
        ("lessthan", Test::Compares(Comparison::Less)),
        ("<=", Test::Compares(Comparison::AtMost)),
        ("le", Test::Compares(Comparison::AtMost)),
        (">", Test::Compares(Comparison::Greater)),
        ("gt", Test::Compares(Comparison::Greater)),
        ("greaterthan", Test::Compares(Comparison::Greater)),
        (">=", Test::Compares(Comparison::AtLeast)),
        ("ge", Test::Compares(Comparison::AtLeast)),
    ],
};

fn leaves(value: &Value, divisor: &Value, remainder: i128) -> Result<bool> {
    Ok(operate(value, Operator::Remainder, divisor)? == Value::Int(remainder))
}

fn is_iterable(value: &Value) -> bool {
    value.is_generator() || value.is_mapping() || value.length().is_some()
}

fn is_sequence(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.is_sequence(),
        other => is_iterable(other),
    }
}

fn is_callable(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.is_callable(),
        other => matches!(other, Value::Function(_) | Value::Undefined(_)),
    }
}

fn is_same(a: &Value, b: &Value) -> Result<bool> {
    Ok(a.address() == b.address() && a.type_name() == b.type_name() && !a.is_undefined() && a == b)
}

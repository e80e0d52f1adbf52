//! Arithmetic, comparison and membership.

use std::cmp::Ordering;

use super::arithmetic::calculate;
use super::format::format_percent;
use super::iter::Iter;
use super::markup;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Interpreter, Value, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%", "**"][self as usize]
    }

    pub(in crate::jinja) fn divides(self) -> bool {
        matches!(self, Operator::Divide | Operator::FloorDivide | Operator::Remainder)
    }
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
}

impl Comparison {
    pub fn holds(self, left: &Value, right: &Value) -> Result<bool> {
        let ordered = |accept: fn(Ordering) -> bool| Ok(left.compare(right)?.is_some_and(accept));
        match self {
            Comparison::Equal => left.equals(right),
            Comparison::NotEqual => Ok(!left.equals(right)?),
            Comparison::Less => ordered(Ordering::is_lt),
            Comparison::AtMost => ordered(Ordering::is_le),
            Comparison::Greater => ordered(Ordering::is_gt),
            Comparison::AtLeast => ordered(Ordering::is_ge),
            Comparison::In => contains(right, left),
            Comparison::NotIn => Ok(!contains(right, left)?),
        }
    }
}

fn contains(container: &Value, needle: &Value) -> Result<bool> {
    let found = match container {
        Value::Str(text) | Value::Markup(text) => Some(text.contains(needle.need_str()?)),
        Value::List(list) => Some(list.position(needle).is_some()),
        Value::Tuple(items) => Some(items.contains(needle)),
        Value::Dict(dict) => Some(dict.lookup(needle).is_some()),
        Value::Object(_) if container.is_generator() => return skip_past(container, needle),
        Value::Object(object) => object.contains(needle),
        Value::Undefined(_) => Some(false),
        _ => None,
    };
    found.ok_or_else(|| container.is_not("a list, dict or string after `in`"))
}

/// Uses up a generator's items as far as `needle`, and says whether it was there.
fn skip_past(generator: &Value, needle: &Value) -> Result<bool> {
    let mut items = Iter::over(generator)?;
    let mut vm = Interpreter::auxiliary();
    while let Some(item) = items.next(&mut vm)? {
        if item.equals(needle)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn negate(value: &Value) -> Result<Value> {
    match value {
        Value::Float(number) => Ok(Value::Float(-number)),
        Value::Decimal(number) => Ok(number.negated().into()),
        _ => operate(value, Operator::Multiply, &Value::Int(-1))
            .ok()
            .filter(|negated| negated.is_number() || matches!(negated, Value::Object(_)))
            .ok_or_else(|| value.is_not("a number after `-`")),
    }
}

pub fn operate(left: &Value, operator: Operator, right: &Value) -> Result<Value> {
    use Operator::{Add, Multiply, Remainder};
    use Value::{Bool, Int, List, Markup, Str, Tuple};
    if left.is_number() && right.is_number() {
        return calculate(left, operator, right);
    }
    match (left, operator, right) {
        (Str(a), Add, Str(b)) => Ok([&**a, b].concat().into()),
        (List(a), Add, List(b)) => Ok(a.to_vec().into_iter().chain(b.to_vec()).collect()),
        (Tuple(a), Add, Tuple(b)) => Ok(Value::tuple(a.iter().chain(b.iter()).cloned())),
        (Str(template), Remainder, values) => Ok(format_percent(template, values)?.into()),
        (repeated @ (Str(_) | List(_) | Tuple(_)), Multiply, times @ (Int(_) | Bool(_)))
        | (times @ (Int(_) | Bool(_)), Multiply, repeated @ (Str(_) | List(_) | Tuple(_))) => {
            repeat(repeated, times.need_size()?)
        }
        (Str(_) | Markup(_), Add, Str(_) | Markup(_)) => {
            Ok(Markup(format!("{}{}", markup::escape(left), markup::escape(right)).into()))
        }
        (Markup(template), Remainder, values) => {
            markup::check_inserted(if let Tuple(each) = values {
                each
            } else {
                std::slice::from_ref(values)
            })?;
            Ok(Markup(format_percent(template, values)?.into()))
        }
        _ if let Some(base) = left.as_base_type() => {
            Ok(markup::like(left, operate(&base, operator, right)?))
        }
        _ if let Some(base) = right.as_base_type() => {
            Ok(markup::like(right, operate(left, operator, &base)?))
        }
        _ => {
            let ask = |operand: &Value| match operand {
                Value::Object(object) => object.operate(left, operator, right),
                _ => None,
            };
            ask(left)
                .or_else(|| ask(right))
                .unwrap_or_else(|| Err(unsupported(left, operator, right)))
        }
    }
}

fn unsupported(left: &Value, operator: Operator, right: &Value) -> Diagnostic {
    if let Some(missing) = [left, right].into_iter().find(|operand| operand.is_undefined()) {
        return missing.is_not("defined");
    }
    let error = Diagnostic::error(format!(
        "cannot use `{}` on {} and {}",
        operator.symbol(),
        left.described(),
        right.described()
    ));
    if operator == Operator::Add && (left.as_str().is_some() || right.as_str().is_some()) {
        return error.hint("`~` joins any two values as text");
    }
    error
}

fn repeat(repeated: &Value, times: usize) -> Result<Value> {
    if let Value::Str(text) = repeated {
        limits::check_text(text.len().saturating_mul(times))?;
        return Ok(text.repeat(times).into());
    }
    let items = repeated.items()?;
    let count = items.len().saturating_mul(times);
    limits::check_items(count)?;
    let all = items.iter().cycle().take(count).cloned();
    Ok(if matches!(repeated, Value::Tuple(_)) { Value::tuple(all) } else { all.collect() })
}

//! Arithmetic, comparison and membership.

use std::cmp::Ordering;

use rust_decimal::Decimal;

use super::format::format_percent;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Value, limits};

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
    fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%", "**"][self as usize]
    }

    fn divides(self) -> bool {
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
        Value::Str(text) => Some(text.contains(needle.need_str()?)),
        Value::List(list) => Some(list.position(needle).is_some()),
        Value::Tuple(items) => Some(items.contains(needle)),
        Value::Dict(dict) => Some(dict.lookup(needle).is_some()),
        Value::Object(object) => object.contains(needle),
        Value::Undefined(_) => Some(false),
        _ => None,
    };
    found.ok_or_else(|| container.is_not("a list, dict or string after `in`"))
}

pub fn negate(value: &Value) -> Result<Value> {
    match value {
        Value::Float(number) => Ok(Value::Float(-number)),
        _ => operate(value, Operator::Multiply, &Value::Int(-1))
            .ok()
            .filter(|negated| negated.is_number() || matches!(negated, Value::Object(_)))
            .ok_or_else(|| value.is_not("a number after `-`")),
    }
}

pub fn operate(left: &Value, operator: Operator, right: &Value) -> Result<Value> {
    use Operator::{Add, Multiply, Remainder};
    use Value::{Bool, Int, List, Str, Tuple};
    if left.is_number() && right.is_number() {
        return arithmetic(left, operator, right);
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

fn arithmetic(left: &Value, operator: Operator, right: &Value) -> Result<Value> {
    let is_negative_power = operator == Operator::Power && right.need_float()? < 0.0;
    if (operator.divides() && !right.is_true()) || (is_negative_power && !left.is_true()) {
        bail!("division by zero");
    }
    let result = if let (Some(a), Some(b)) = (left.as_int(), right.as_int())
        && operator != Operator::Divide
        && !is_negative_power
    {
        on_integers(a, operator, b).map(Value::Int)
    } else if (matches!(left, Value::Decimal(_)) || matches!(right, Value::Decimal(_)))
        && let (Some(a), Some(b)) = (left.as_decimal(), right.as_decimal())
        && (operator != Operator::Power
            || right.as_int().is_some_and(|power| (0..=96).contains(&power)))
    {
        on_decimals(a, operator, b).map(Value::Decimal)
    } else {
        Some(Value::Float(on_floats(left.need_float()?, operator, right.need_float()?)))
    };
    result.ok_or_else(|| {
        Diagnostic::error(format!("the result of `{}` is too large a number", operator.symbol()))
    })
}

fn on_integers(a: i128, operator: Operator, b: i128) -> Option<i128> {
    // Python rounds a quotient down, where Rust rounds it towards zero.
    let rounded_up = || Some(a.checked_rem(b)? != 0 && (a < 0) != (b < 0));
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide | Operator::FloorDivide => {
            Some(a.checked_div(b)? - i128::from(rounded_up()?))
        }
        Operator::Remainder => Some(a.checked_rem(b)? + if rounded_up()? { b } else { 0 }),
        Operator::Power => a.checked_pow(b.try_into().ok()?),
    }
}

fn on_decimals(a: Decimal, operator: Operator, b: Decimal) -> Option<Decimal> {
    // A result has the decimal places that Python gives it, even when it is exact or zero.
    let with_places = |mut result: Decimal, places: u32| {
        result.rescale(result.scale().max(places.min(Decimal::MAX_SCALE)));
        result
    };
    let widest = a.scale().max(b.scale());
    Some(match operator {
        Operator::Add => with_places(a.checked_add(b)?, widest),
        Operator::Subtract => with_places(a.checked_sub(b)?, widest),
        Operator::Multiply => with_places(a.checked_mul(b)?, a.scale() + b.scale()),
        Operator::Divide => {
            let quotient = a.checked_div(b)?;
            let rounded = quotient.round_sf(Decimal::MAX_SCALE).unwrap_or(quotient);
            with_places(rounded.normalize(), a.scale().saturating_sub(b.scale()))
        }
        Operator::FloorDivide => a.checked_div(b)?.trunc(),
        Operator::Remainder => with_places(a.checked_rem(b)?, widest),
        Operator::Power => {
            (0..b.mantissa()).try_fold(Decimal::ONE, |power, _| power.checked_mul(a))?
        }
    })
}

fn on_floats(a: f64, operator: Operator, b: f64) -> f64 {
    let remainder = || match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::FloorDivide => ((a - remainder()) / b).round(),
        Operator::Remainder => remainder(),
        Operator::Power => a.powf(b),
    }
}

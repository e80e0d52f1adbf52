//! Filters that change a value's type, and those for numbers.

use std::cmp::Ordering;

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::numbers;
use crate::jinja::python::operators::{Operator, negate, operate};
use crate::jinja::syntax::parse_literal;
use crate::jinja::{Args, Interpreter, Value};

/// Whether it is one of dbt's filters that say how to read a YAML value.
pub fn is_conversion(filter: &str) -> bool {
    matches!(filter, "as_bool" | "as_number" | "as_native" | "as_text")
}

/// What cannot be converted passes unchanged, and is an error only as the result of a YAML value.
pub fn check_converted(filter: &str, result: &Value) -> Result<()> {
    let wanted = match (filter, result) {
        ("as_bool", Value::Bool(_))
        | ("as_number", Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Decimal(_)) => {
            return Ok(());
        }
        ("as_bool", _) => "true or false",
        ("as_number", _) => "a number",
        _ => return Ok(()),
    };
    if result.is_undefined() {
        return Err(result.is_not(wanted));
    }
    bail!("cannot convert {} to {wanted}", result.repr())
}

pub fn as_bool(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let result = value.to_text().trim().to_ascii_lowercase().parse().ok().map(Value::Bool);
    no_arguments("as_bool", args, result.unwrap_or(value))
}

pub fn as_number(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let Some(text) = value.as_str() else { return no_arguments("as_number", args, value) };
    let as_float = || numbers::parse_float(text).filter(|number| number.is_finite());
    let result = numbers::parse_int(text, 0)?.or_else(|| as_float().map(Value::Float));
    no_arguments("as_number", args, result.unwrap_or(value))
}

pub fn as_native(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    // These are literals to Jinja, but not to Python.
    let text = value.as_str().filter(|text| !matches!(text.trim(), "true" | "false" | "none"));
    no_arguments("as_native", args, text.and_then(parse_literal).unwrap_or(value))
}

pub fn as_text(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("as_text", args, if vm.is_native() { value.to_text().into() } else { value })
}

pub fn string(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments(
        "string",
        args,
        if value.as_str().is_some() { value } else { value.to_text().into() },
    )
}

pub fn int(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [default, base] = args.bind("int", 0, ["default", "base"])?;
    let base = u32::try_from(base.unwrap_or_default().int_or(10)?).unwrap_or(u32::MAX);
    let of_float = |float: f64| numbers::truncate(&float.into()).ok();
    let number = match &value {
        Value::Undefined(_) => return Err(value.is_not("a number")),
        Value::Str(text) | Value::Markup(text) => {
            numbers::parse_int(text, base)?.or_else(|| of_float(numbers::parse_float(text)?))
        }
        // NaN gives the default, where an infinity is an error.
        other if other.is_number() && other.equals(other)? => Some(numbers::truncate(other)?),
        _ => None,
    };
    Ok(number.or(default).unwrap_or(Value::Int(0)))
}

pub fn float(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [default] = args.bind("float", 0, ["default"])?;
    Ok(numbers::to_float(&value)?.map(Value::Float).or(default).unwrap_or(Value::Float(0.0)))
}

pub fn abs(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let size = match &value {
        Value::Float(number) => number.abs().into(),
        Value::Decimal(number) => number.abs().into(),
        _ => {
            let negated = negate(&value).map_err(|_| value.is_not("a number"))?;
            let is_negative = negated.compare(&value)?.is_some_and(Ordering::is_gt);
            if is_negative { negated } else { negate(&negated)? }
        }
    };
    no_arguments("abs", args, size)
}

pub fn round(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [places, method] = args.or_none("round", 0, ["precision", "method"])?;
    let places = places.int_or(0)?;
    let to_integer = match method.str_or("common")? {
        "common" => return numbers::round(&value, places),
        "ceil" => numbers::ceiling,
        "floor" => numbers::floor,
        other => bail!("`round` knows the methods `common`, `ceil` and `floor`, but not `{other}`"),
    };
    if !value.is_number() {
        return Err(value.is_not("a number"));
    }
    let scale = operate(&Value::Int(10), Operator::Power, &places.into())?;
    operate(&to_integer(&operate(&value, Operator::Multiply, &scale)?)?, Operator::Divide, &scale)
}

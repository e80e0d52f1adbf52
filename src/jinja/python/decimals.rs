//! The methods of `Decimal`, which is what a query's numbers are.

use std::borrow::Cow;

use num_bigint::BigInt;

use super::methods::{MethodOf, no_arguments};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::value::{Decimal, NamedTuple, Rounding};
use crate::jinja::{Args, Interpreter, Operator, Value};

pub fn method(name: &str) -> Option<MethodOf<Value>> {
    Some(match name {
        "quantize" => |_, number, name, args| {
            let [pattern, mode] = args.or_none(name, 1, ["exp", "rounding"])?;
            let places = -finite(&pattern)?.exponent();
            let rounded = finite(number)?.rounded(places, rounding(&mode)?);
            if !rounded.fits_precision() {
                bail!("{number} with {places} places has more digits than a Decimal's arithmetic");
            }
            Ok(rounded.into())
        },
        "to_integral" | "to_integral_value" | "to_integral_exact" => |_, number, name, args| {
            let [mode] = args.or_none(name, 0, ["rounding"])?;
            let number = exact(number)?;
            Ok(number.rounded(-number.exponent().max(0), rounding(&mode)?).into())
        },
        "sqrt" => |_, number, name, args| {
            let Some(root) = finite(number)?.square_root() else {
                bail!("{number} has no square root")
            };
            no_arguments(name, args, root)
        },
        "scaleb" => |_, number, name, args| {
            let [power] = args.exactly(name, ["other"])?;
            let factor = Decimal::parse(&format!("1e{power}"));
            let number = finite(number)?;
            match factor.and_then(|factor| number.operate(Operator::Multiply, &factor)) {
                Some(scaled) => Ok(scaled.into()),
                None => bail!("cannot move the point of {number} by {power} places"),
            }
        },
        "as_tuple" => |_, number, name, args| {
            let number = finite(number)?;
            let digits = number.digits().into_iter().map(|digit| Value::Int(digit.into()));
            let sign = Value::Int(number.is_negative().into());
            let parts = [sign, Value::tuple(digits), number.exponent().into()];
            let names = &["sign", "digits", "exponent"];
            no_arguments(name, args, NamedTuple::of(Some("DecimalTuple"), names, parts))
        },
        "adjusted" => |_, number, name, args| {
            let number = exact(number)?;
            no_arguments(name, args, number.exponent() + number.digits().len() as i64 - 1)
        },
        "copy_abs" | "copy_negate" => |_, number, name, args| {
            let number = exact(number)?;
            let is_negative = name == "copy_negate" && !number.is_negative();
            no_arguments(name, args, number.with_sign(is_negative))
        },
        "is_finite" | "is_infinite" | "is_nan" | "is_signed" | "is_zero" => classify,
        "compare" | "max" | "min" | "copy_sign" | "same_quantum" => with_other,
        _ => return None,
    })
}

fn exact(number: &Value) -> Result<Cow<'_, Decimal>> {
    number.as_decimal().ok_or_else(|| number.is_not("a Decimal or an integer"))
}

fn finite(number: &Value) -> Result<Cow<'_, Decimal>> {
    let exact = exact(number)?;
    if !exact.is_finite() {
        bail!("{number} is not a finite number");
    }
    Ok(exact)
}

fn rounding(mode: &Value) -> Result<Rounding> {
    Ok(match mode.str_or("ROUND_HALF_EVEN")? {
        "ROUND_HALF_EVEN" => Rounding::HalfEven,
        "ROUND_HALF_UP" => Rounding::HalfUp,
        "ROUND_HALF_DOWN" => Rounding::HalfDown,
        "ROUND_UP" => Rounding::Up,
        "ROUND_DOWN" => Rounding::Down,
        "ROUND_CEILING" => Rounding::Ceiling,
        "ROUND_FLOOR" => Rounding::Floor,
        "ROUND_05UP" => Rounding::ZeroFiveUp,
        other => bail!("`{other}` is not a way of rounding, as `ROUND_HALF_UP` is"),
    })
}

fn classify(_: &mut Interpreter, number: &Value, name: &str, args: Args) -> Result<Value> {
    let number = exact(number)?;
    let is_nan = number.to_f64().is_nan();
    let answer = match name {
        "is_finite" => number.is_finite(),
        "is_infinite" => !number.is_finite() && !is_nan,
        "is_nan" => is_nan,
        "is_signed" => number.is_negative(),
        _ => number.is_zero(),
    };
    no_arguments(name, args, answer)
}

fn with_other(_: &mut Interpreter, number: &Value, name: &str, args: Args) -> Result<Value> {
    let [other] = args.exactly(name, ["other"])?;
    let (number, other) = (exact(number)?, exact(&other)?);
    Ok(match (name, number.compare(&other)) {
        ("copy_sign", _) => number.with_sign(other.is_negative()).into(),
        ("same_quantum", _) => (number.exponent() == other.exponent()).into(),
        (_, None) => bail!("`{name}` cannot compare {number} with {other}"),
        ("compare", Some(order)) => Decimal::new(BigInt::from(order as i8), 0).into(),
        (_, Some(order)) if order.is_ge() == (name == "max") => number.into_owned().into(),
        _ => other.into_owned().into(),
    })
}

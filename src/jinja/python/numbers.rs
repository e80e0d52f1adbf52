//! Python's `int()`, `float()` and `round()`, and the few methods of numbers.

use rust_decimal::{Decimal, RoundingStrategy};

use super::methods::{MethodOf, no_arguments};
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::Value;

pub fn method(name: &str) -> Option<MethodOf<Value>> {
    Some(match name {
        "is_integer" => {
            |_, number, name, args| no_arguments(name, args, number.need_float()?.fract() == 0.0)
        }
        "bit_length" => |_, number, name, args| {
            no_arguments(
                name,
                args,
                u64::from(u64::BITS - number.need_int()?.unsigned_abs().leading_zeros()),
            )
        },
        "normalize" => |_, number, name, args| {
            no_arguments(
                name,
                args,
                number
                    .as_decimal()
                    .map_or(number.clone(), |exact| Value::Decimal(exact.normalize())),
            )
        },
        _ => return None,
    })
}

/// Underscores may stand between digits.
fn digits_of(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.starts_with('_') && !text.ends_with('_') && !text.contains("__"))
        .then(|| text.replace('_', ""))
}

pub fn parse_int(text: &str, base: u32) -> Option<i128> {
    let digits = digits_of(text)?.to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, radix)| {
        (base == 0 || base == *radix) && digits.trim_start_matches(['-', '+']).starts_with(prefix)
    });
    match prefixed {
        Some((prefix, radix)) => i128::from_str_radix(&digits.replacen(prefix, "", 1), radix).ok(),
        None if base == 0 => digits.parse().ok(),
        None => {
            (2..=36).contains(&base).then(|| i128::from_str_radix(&digits, base).ok()).flatten()
        }
    }
}

pub fn to_float(value: &Value) -> Option<f64> {
    value.as_str().map_or_else(|| value.as_f64(), |text| digits_of(text)?.parse().ok())
}

/// A number without its fraction.
pub fn truncate(number: &Value) -> Option<i128> {
    match number {
        Value::Float(number) => (number.abs() < i128::MAX as f64).then_some(*number as i128),
        Value::Decimal(number) => Some(number.trunc().normalize().mantissa()),
        other => other.as_int(),
    }
}

/// Halves go to the even neighbour, and the number keeps its type.
pub fn round(number: &Value, places: i64) -> Result<Value> {
    const MOST_FLOAT_PLACES: i64 = 330;
    let unit = || 10f64.powi(-places.max(-308) as i32);
    Ok(match number {
        Value::Float(float) if places >= 0 => {
            format!("{float:.*}", places.min(MOST_FLOAT_PLACES) as usize)
                .parse()
                .map_or(number.clone(), Value::Float)
        }
        Value::Decimal(exact) if places >= 0 => {
            Value::Decimal(round_decimal(*exact, places as usize))
        }
        Value::Float(float) => Value::Float((float / unit()).round_ties_even() * unit()),
        _ if places >= 0 => Value::Int(number.as_int().ok_or_else(|| number.is_not("a number"))?),
        _ => {
            let rounded = Value::Float((number.need_float()? / unit()).round_ties_even() * unit());
            Value::Int(
                truncate(&rounded)
                    .ok_or_else(|| Diagnostic::error("the rounded number is too large"))?,
            )
        }
    })
}

pub fn round_decimal(exact: Decimal, places: usize) -> Decimal {
    let places = places.min(Decimal::MAX_SCALE as usize) as u32;
    let mut rounded = exact.round_dp_with_strategy(places, RoundingStrategy::MidpointNearestEven);
    rounded.rescale(places);
    rounded
}

//! Arithmetic on numbers. A result is Python's, or an error.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::operators::Operator;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::Value;
use crate::jinja::limits::MAX_INTEGER_BITS;
use crate::jinja::value::Decimal;

/// Integers up to here are floats exactly.
const LARGEST_EXACT: u128 = 1 << f64::MANTISSA_DIGITS;

pub fn calculate(left: &Value, operator: Operator, right: &Value) -> Result<Value> {
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int())
        && let Some(result) = on_small_integers(a, operator, b)
    {
        return Ok(result);
    }
    let is_negative_power = operator == Operator::Power && right.as_f64() < Some(0.0);
    if (operator.divides() && !right.is_true()) || (is_negative_power && !left.is_true()) {
        bail!("division by zero");
    }
    let result = if let (Some(a), Some(b)) = (left.as_bigint(), right.as_bigint())
        && !is_negative_power
    {
        on_integers(a, operator, b)
    } else if (matches!(left, Value::Decimal(_)) || matches!(right, Value::Decimal(_)))
        && let (Some(a), Some(b)) = (left.as_decimal(), right.as_decimal())
    {
        return on_decimals(&a, operator, &b);
    } else {
        on_floats(left.need_float()?, operator, right.need_float()?)?.map(Value::Float)
    };
    result.ok_or_else(|| {
        Diagnostic::error(format!("the result of `{}` is too large a number", operator.symbol()))
    })
}

/// `None` leaves it to the slower ways.
fn on_small_integers(a: i128, operator: Operator, b: i128) -> Option<Value> {
    // Python rounds a quotient down, where Rust rounds it towards zero.
    let rounded_up = || Some(a.checked_rem(b)? != 0 && (a < 0) != (b < 0));
    Some(Value::Int(match operator {
        Operator::Add => a.checked_add(b)?,
        Operator::Subtract => a.checked_sub(b)?,
        Operator::Multiply => a.checked_mul(b)?,
        Operator::Divide => {
            let are_exact = b != 0 && a.unsigned_abs().max(b.unsigned_abs()) <= LARGEST_EXACT;
            return are_exact.then(|| Value::Float(a as f64 / b as f64));
        }
        Operator::FloorDivide => a.checked_div(b)? - i128::from(rounded_up()?),
        Operator::Remainder => a.checked_rem(b)? + if rounded_up()? { b } else { 0 },
        Operator::Power => a.checked_pow(b.try_into().ok()?)?,
    }))
}

fn on_integers(a: BigInt, operator: Operator, b: BigInt) -> Option<Value> {
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => return nearest_float(&a, &b).map(Value::Float),
        Operator::FloorDivide => a.div_floor(&b),
        Operator::Remainder => a.mod_floor(&b),
        // For 0, 1 and -1, all that matters of a power is whether it is odd.
        Operator::Power if a.bits() <= 1 && !b.is_zero() => a.pow(if b.is_odd() { 1 } else { 2 }),
        Operator::Power => {
            let power = b.to_u32()?;
            if a.bits().saturating_sub(1) * u64::from(power) > MAX_INTEGER_BITS {
                return None;
            }
            a.pow(power)
        }
    };
    (result.bits() <= MAX_INTEGER_BITS).then(|| result.into())
}

/// Rounds once, where making a float of each integer first would round three times.
fn nearest_float(dividend: &BigInt, divisor: &BigInt) -> Option<f64> {
    // A quotient of this many more bits than a float has, and a last one for any remainder.
    let shift = (divisor.bits() + 64).saturating_sub(dividend.bits());
    let (quotient, remainder) = (dividend.abs() << shift).div_rem(&divisor.abs());
    let marked = quotient * 2u8 + u8::from(!remainder.is_zero());
    let places = shift as u32 + 1;
    let size = Decimal::new(marked * BigInt::from(5).pow(places), -i64::from(places)).to_f64();
    let is_negative = dividend.is_negative() != divisor.is_negative();
    size.is_finite().then_some(if is_negative { -size } else { size })
}

fn on_decimals(a: &Decimal, operator: Operator, b: &Decimal) -> Result<Value> {
    a.operate(operator, b).map(Value::from).ok_or_else(|| {
        Diagnostic::error(format!("cannot work out {a} {} {b} as a decimal", operator.symbol()))
            .hint("make floats of them first, with `| float`")
    })
}

/// `None` if a power overflows. The other operators give an infinity, as Python's do.
fn on_floats(a: f64, operator: Operator, b: f64) -> Result<Option<f64>> {
    let towards_zero = || a % b;
    let rounded_up = || towards_zero() != 0.0 && (towards_zero() < 0.0) != (b < 0.0);
    Ok(Some(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::FloorDivide => match (a - towards_zero()) / b - f64::from(rounded_up()) {
            0.0 => 0f64.copysign(a / b),
            nearly_whole if nearly_whole - nearly_whole.floor() > 0.5 => nearly_whole.ceil(),
            nearly_whole => nearly_whole.floor(),
        },
        Operator::Remainder if rounded_up() => towards_zero() + b,
        Operator::Remainder if towards_zero() == 0.0 => 0f64.copysign(b),
        Operator::Remainder => towards_zero(),
        Operator::Power => match a.powf(b) {
            power if !a.is_finite() || !b.is_finite() => power,
            power if power.is_nan() => bail!("{a} to the power of {b} is not a real number"),
            power if power.is_infinite() => return Ok(None),
            power => power,
        },
    }))
}

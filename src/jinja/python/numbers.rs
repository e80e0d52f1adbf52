//! Python's `int()`, `float()` and `round()`, and the few methods of numbers.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;

use super::bytes::Bytes;
use super::decimals;
use super::methods::{MethodOf, no_arguments};
use super::unicode::decimal_digit;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::value::Decimal;
use crate::jinja::{Args, Interpreter, Value, limits};

pub fn method(number: &Value, name: &str) -> Option<MethodOf<Value>> {
    Some(match (number, name) {
        (_, "is_integer") => |_, number, name, args| {
            no_arguments(name, args, truncate(number).is_ok_and(|whole| whole == *number))
        },
        (_, "as_integer_ratio") => |_, number, name, args| {
            let (numerator, denominator) = fraction(number)?;
            let common = numerator.gcd(&denominator);
            let ratio = [numerator / &common, denominator / common].map(Value::from);
            no_arguments(name, args, Value::tuple(ratio))
        },
        (_, "conjugate") => {
            |_, number, name, args| no_arguments(name, args, attribute(number, "real"))
        }
        (_, "normalize") => |_, number, name, args| {
            let normalized = number.as_decimal().map(|exact| exact.normalized().into());
            no_arguments(name, args, normalized.unwrap_or_else(|| number.clone()))
        },
        (Value::Decimal(_), _) => return decimals::method(name),
        (Value::Float(_), "hex") => {
            |_, number, name, args| no_arguments(name, args, float_hex(number.need_float()?))
        }
        (Value::Float(_), _) => return None,
        (_, "bit_length") => {
            |_, number, name, args| no_arguments(name, args, fraction(number)?.0.bits())
        }
        (_, "bit_count") => |_, number, name, args| {
            no_arguments(name, args, fraction(number)?.0.magnitude().count_ones())
        },
        (_, "to_bytes") => to_bytes,
        (_, "from_bytes") => from_bytes,
        _ => return None,
    })
}

fn float_hex(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let fraction = number.to_bits() & ((1 << 52) - 1);
    match (number.abs().to_bits() >> 52) as i64 {
        _ if !number.is_finite() => Value::Float(number).repr(),
        0 if fraction == 0 => format!("{sign}0x0.0p+0"),
        0 => format!("{sign}0x0.{fraction:013x}p-1022"),
        exponent => format!("{sign}0x1.{fraction:013x}p{:+}", exponent - 1023),
    }
}

/// Turns big-endian bytes into the given order, or back.
fn reordered(mut bytes: Vec<u8>, order: &Value) -> Result<Vec<u8>> {
    match order.str_or("big")? {
        "big" => {}
        "little" => bytes.reverse(),
        other => bail!("the order of bytes is `big` or `little`, not `{other}`"),
    }
    Ok(bytes)
}

fn to_bytes(_: &mut Interpreter, number: &Value, name: &str, args: Args) -> Result<Value> {
    let [length, order, signed] = args.or_none(name, 0, ["length", "byteorder", "signed"])?;
    let length = length.size_or(1)?;
    limits::check_text(length)?;
    let (whole, _) = fraction(number)?;
    let is_negative = whole.sign() == Sign::Minus;
    let digits = if signed.is_true() { whole.to_signed_bytes_be() } else { whole.to_bytes_be().1 };
    if digits.len() > length || (is_negative && !signed.is_true()) {
        bail!("{number} does not fit in {length} such bytes");
    }
    let padding = vec![if is_negative { u8::MAX } else { 0 }; length - digits.len()];
    Ok(Value::object(Bytes(reordered([padding, digits].concat(), &order)?)))
}

fn from_bytes(vm: &mut Interpreter, _: &Value, name: &str, args: Args) -> Result<Value> {
    let [bytes, order, signed] = args.or_none(name, 1, ["bytes", "byteorder", "signed"])?;
    let byte = |item: &Value| u8::try_from(item.need_int()?).map_err(|_| item.is_not("a byte"));
    let bytes = reordered(vm.items_of(&bytes)?.iter().map(byte).collect::<Result<_>>()?, &order)?;
    limits::check_integer(bytes.len() as u64 * 8)?;
    Ok(Value::from(if signed.is_true() {
        BigInt::from_signed_bytes_be(&bytes)
    } else {
        BigInt::from_bytes_be(Sign::Plus, &bytes)
    }))
}

pub fn attribute(number: &Value, name: &str) -> Option<Value> {
    let whole = number.as_bigint().map(Value::from);
    match (name, number) {
        ("real", _) => whole.or_else(|| Some(number.clone())),
        ("numerator", _) => whole,
        ("denominator", _) => whole.map(|_| Value::Int(1)),
        ("imag", Value::Float(_)) => Some(Value::Float(0.0)),
        ("imag", Value::Decimal(_)) => Some(Decimal::new(BigInt::ZERO, 0).into()),
        ("imag", _) => Some(Value::Int(0)),
        _ => None,
    }
}

/// A number's text in lower-case ASCII. Its digits may be of any script, with underscores between them.
fn plain_digits(text: &str, is_digit: fn(char) -> bool) -> Option<String> {
    let mut chars = text.trim().chars().map(|c| decimal_digit(c).unwrap_or(c)).peekable();
    let mut plain = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        if c != '_' {
            plain.push(c.to_ascii_lowercase());
        } else if !plain.ends_with(is_digit) || !chars.peek().is_some_and(|next| is_digit(*next)) {
            return None;
        }
    }
    Some(plain)
}

/// `None` if it is no integer. Base 0 takes the base from a prefix, as a literal does.
pub fn parse_int(text: &str, base: u32) -> Result<Option<Value>> {
    let Some(plain) = plain_digits(text, |c| c.is_ascii_alphanumeric()) else { return Ok(None) };
    let unsigned = plain.strip_prefix(['-', '+']).unwrap_or(&plain);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix)?;
        (base == 0 || base == radix).then_some((digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix) || digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix))
    {
        return Ok(None);
    }
    let is_negative = plain.starts_with('-');
    if let Ok(size) = i128::from_str_radix(digits, radix) {
        return Ok(Some(Value::Int(if is_negative { -size } else { size })));
    }
    let digits = digits.trim_start_matches('0');
    limits::check_integer((digits.len() as u64 - 1) * u64::from(radix.ilog2()))?;
    let size = BigInt::parse_bytes(digits.as_bytes(), radix);
    Ok(size.map(|size| if is_negative { -size } else { size }.into()))
}

pub fn parse_float(text: &str) -> Option<f64> {
    plain_digits(text, |c| c.is_ascii_digit())?.parse().ok()
}

/// `None` if it is neither a number nor the text of one.
pub fn to_float(value: &Value) -> Result<Option<f64>> {
    match value.as_str() {
        Some(text) => Ok(parse_float(text)),
        None if value.is_number() || value.is_undefined() => value.need_float().map(Some),
        None => Ok(None),
    }
}

/// A finite number exactly, as a numerator and a positive denominator.
pub fn fraction(number: &Value) -> Result<(BigInt, BigInt)> {
    let exact = number.as_exact().ok_or_else(|| number.is_not("a number"))?;
    let Some(fraction) = exact.to_fraction() else { bail!("{number} is not a finite number") };
    Ok(fraction)
}

/// A number without its fraction.
pub fn truncate(number: &Value) -> Result<Value> {
    match (number, number.as_int()) {
        (_, Some(whole)) => Ok(Value::Int(whole)),
        (Value::Float(float), _) if float.abs() < i128::MAX as f64 => {
            Ok(Value::Int(*float as i128))
        }
        _ => fraction(number).map(|(numerator, denominator)| (numerator / denominator).into()),
    }
}

pub fn floor(number: &Value) -> Result<Value> {
    fraction(number).map(|(numerator, denominator)| numerator.div_floor(&denominator).into())
}

pub fn ceiling(number: &Value) -> Result<Value> {
    fraction(number)
        .map(|(numerator, denominator)| Integer::div_ceil(&numerator, &denominator).into())
}

/// The integer nearest to a quotient, with a half going to the even one. `divisor` is not zero.
pub fn nearest_integer(dividend: &BigInt, divisor: &BigInt) -> BigInt {
    let size = crate::jinja::value::divide_to_even(dividend.magnitude(), divisor.magnitude());
    BigInt::from_biguint(
        if dividend.sign() == divisor.sign() { Sign::Plus } else { Sign::Minus },
        size,
    )
}

/// Halves go to the even neighbour, and the number keeps its type.
pub fn round(number: &Value, places: i64) -> Result<Value> {
    const MOST_FLOAT_PLACES: i64 = 330;
    let exact = || number.as_exact().ok_or_else(|| number.is_not("a number"));
    match number {
        Value::Float(float) if !float.is_finite() => Ok(number.clone()),
        Value::Float(float) if places >= 0 => {
            let rounded = format!("{float:.*}", places.min(MOST_FLOAT_PLACES) as usize);
            Ok(rounded.parse().map_or(number.clone(), Value::Float))
        }
        Value::Float(_) => Ok(Value::Float(exact()?.with_places(places).to_f64())),
        Value::Decimal(decimal) => Ok(decimal.with_places(places).into()),
        _ if places >= 0 => truncate(number),
        _ => truncate(&exact()?.with_places(places).into()),
    }
}

//! What an unquoted YAML 1.1 scalar means: `yes`, `017`, `1_000`, `2024-01-31`.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use num_bigint::BigInt;

use crate::Json;
use crate::jinja::Value;

/// Python reads no longer integer.
const MOST_DIGITS: usize = 4_300;

#[derive(Clone, Debug)]
pub enum Scalar {
    Null,
    Bool(bool),
    /// Of any size.
    Int(Value),
    Float(f64),
    Date(Date),
    DateTime(DateTime),
    Instant(DateTime, Offset),
    Text(Box<str>),
}

impl Scalar {
    pub fn from_plain(text: &str) -> Scalar {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
            "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
                Scalar::Bool(true)
            }
            "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
                Scalar::Bool(false)
            }
            _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
                moment(text).or_else(|| number(text)).unwrap_or_else(|| Scalar::Text(text.into()))
            }
            _ => Scalar::Text(text.into()),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Scalar::Null => Value::None,
            Scalar::Bool(value) => Value::from(*value),
            Scalar::Int(value) => value.clone(),
            Scalar::Float(value) => Value::Float(*value),
            Scalar::Date(date) => Value::date(*date),
            Scalar::DateTime(moment) => Value::naive_datetime(*moment),
            Scalar::Instant(civil, offset) => Value::offset_datetime(*civil, *offset),
            Scalar::Text(text) => Value::from(&**text),
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Scalar::Text(text) => Json::from(&**text),
            Scalar::Date(_) | Scalar::DateTime(_) | Scalar::Instant(..) => {
                self.to_value().to_string().into()
            }
            _ => self.to_value().to_json(),
        }
    }
}

fn moment(text: &str) -> Option<Scalar> {
    let bytes = text.as_bytes();
    if bytes.len() < 10 || bytes[4] != b'-' || bytes[7] != b'-' {
        return None;
    }
    if bytes.len() == 10 {
        return text.parse().ok().map(Scalar::Date);
    }
    // A timestamp needs its seconds.
    bytes.get(16).filter(|byte| **byte == b':')?;
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time()?);
    Some(match pieces.to_numeric_offset() {
        Some(offset) => Scalar::Instant(civil, offset),
        None => Scalar::DateTime(civil),
    })
}

fn number(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    match unsigned {
        ".inf" | ".Inf" | ".INF" => return Some(Scalar::Float(f64::from(sign) * f64::INFINITY)),
        ".nan" | ".NaN" | ".NAN" if unsigned == text => return Some(Scalar::Float(f64::NAN)),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
        _ => {}
    }
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        // Unlike in YAML 1.2, an exponent needs its sign: `1.0e3` is text.
        let signed_exponent =
            digits.split_once(['e', 'E']).is_none_or(|(_, power)| power.starts_with(['+', '-']));
        if !signed_exponent {
            return None;
        }
        return digits.parse::<f64>().ok().map(|size| Scalar::Float(f64::from(sign) * size));
    }
    if digits.contains(['+', '-']) {
        return None;
    }
    let in_base = |digits: &str, radix| {
        let is_bounded = digits.len() <= MOST_DIGITS;
        is_bounded.then(|| BigInt::parse_bytes(digits.as_bytes(), radix))?
    };
    let size = match digits.as_bytes() {
        [b'0', b'x', ..] => in_base(&digits[2..], 16)?,
        [b'0', b'b', ..] => in_base(&digits[2..], 2)?,
        [b'0', ..] => in_base(&digits, 8)?,
        _ if !digits.contains(':') => in_base(&digits, 10)?,
        _ => {
            // `1:30` is 90, in base 60.
            let mut parts = digits.split(':');
            let first = parts.next()?.parse::<i128>().ok()?;
            let total = parts.try_fold(first, |total, part| {
                let part =
                    part.parse::<i128>().ok().filter(|value| *value < 60 && part.len() <= 2)?;
                total.checked_mul(60)?.checked_add(part)
            });
            total?.into()
        }
    };
    Some(Scalar::Int((size * sign).into()))
}

//! Python's `Decimal`: it holds any number of digits, and arithmetic rounds its results to 28.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_traits::{ToPrimitive, Zero};

use crate::jinja::Operator;

const PRECISION: i64 = 28;
/// Bounds the work of lining up two numbers.
const MAX_EXPONENT: i64 = 9_999;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Finite,
    Infinite,
    NotANumber,
}

/// `coefficient * 10 ** exponent`. Trailing zeros count, as does the sign of zero.
#[derive(Clone)]
pub struct Decimal {
    class: Class,
    is_negative: bool,
    coefficient: BigUint,
    exponent: i64,
}

/// Up and down are away from zero and towards it.
#[derive(Clone, Copy)]
pub enum Rounding {
    HalfEven,
    HalfUp,
    HalfDown,
    Up,
    Down,
    Ceiling,
    Floor,
    /// Up only where the last digit would be 0 or 5.
    ZeroFiveUp,
}

fn power_of_ten(exponent: i64) -> BigUint {
    BigUint::from(10u8).pow(exponent.max(0) as u32)
}

/// The quotient, with a half going to the even neighbour.
pub fn divide_to_even(dividend: &BigUint, divisor: &BigUint) -> BigUint {
    let (quotient, remainder) = dividend.div_rem(divisor);
    let rounds_up = match (remainder * 2u8).cmp(divisor) {
        Ordering::Equal => quotient.is_odd(),
        order => order.is_gt(),
    };
    quotient + u8::from(rounds_up)
}

impl Decimal {
    pub(in crate::jinja) fn new(coefficient: BigInt, exponent: i64) -> Decimal {
        let (sign, coefficient) = coefficient.into_parts();
        Decimal { class: Class::Finite, is_negative: sign == Sign::Minus, coefficient, exponent }
    }

    pub(in crate::jinja) fn parse(text: &str) -> Option<Decimal> {
        let size = text.strip_prefix(['-', '+']).unwrap_or(text).to_ascii_lowercase();
        let zero = Decimal { is_negative: text.starts_with('-'), ..Decimal::new(BigInt::ZERO, 0) };
        match size.as_str() {
            "inf" | "infinity" => return Some(Decimal { class: Class::Infinite, ..zero }),
            "nan" => return Some(Decimal { class: Class::NotANumber, ..zero }),
            _ => {}
        }
        let (digits, power) = size.split_once('e').unwrap_or((&size, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let coefficient = [whole, fraction].concat().parse().ok()?;
        let exponent = i64::from(power.parse::<i32>().ok()?) - fraction.len() as i64;
        Decimal { coefficient, exponent, ..zero }.within_range()
    }

    /// Every digit of a float: 0.1 has 55.
    pub(in crate::jinja) fn of_float(number: f64) -> Decimal {
        let (mantissa, power, sign) = num_traits::Float::integer_decode(number);
        let class = match number {
            _ if number.is_nan() => Class::NotANumber,
            _ if number.is_infinite() => Class::Infinite,
            _ => Class::Finite,
        };
        let factor = BigUint::from(if power < 0 { 5u8 } else { 2 });
        let coefficient = factor.pow(power.unsigned_abs().into()) * mantissa;
        Decimal { class, is_negative: sign < 0, coefficient, exponent: power.min(0).into() }
    }

    pub(in crate::jinja) fn is_finite(&self) -> bool {
        self.class == Class::Finite
    }

    pub(in crate::jinja) fn is_zero(&self) -> bool {
        self.is_finite() && self.coefficient.is_zero()
    }

    pub(in crate::jinja) fn is_negative(&self) -> bool {
        self.is_negative
    }

    pub(in crate::jinja) fn with_sign(&self, is_negative: bool) -> Decimal {
        Decimal { is_negative, ..self.clone() }
    }

    pub(in crate::jinja) fn exponent(&self) -> i64 {
        self.exponent
    }

    pub(in crate::jinja) fn digits(&self) -> Vec<u8> {
        self.coefficient.to_radix_be(10)
    }

    pub(in crate::jinja) fn fits_precision(&self) -> bool {
        self.digit_count() <= PRECISION
    }

    /// The nearest float.
    pub(in crate::jinja) fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// As a numerator and a positive denominator.
    pub(in crate::jinja) fn to_fraction(&self) -> Option<(BigInt, BigInt)> {
        let exponent = self.exponent.min(0);
        self.is_finite().then(|| (self.scaled_to(exponent), power_of_ten(-exponent).into()))
    }

    fn digit_count(&self) -> i64 {
        self.coefficient.to_string().len() as i64
    }

    fn within_range(self) -> Option<Decimal> {
        (self.exponent.abs() <= MAX_EXPONENT).then_some(self)
    }

    /// The signed coefficient that it has under an exponent no greater than its own.
    fn scaled_to(&self, exponent: i64) -> BigInt {
        let sign = if self.is_negative { Sign::Minus } else { Sign::Plus };
        BigInt::from_biguint(sign, &self.coefficient * power_of_ten(self.exponent - exponent))
    }

    /// Rounded or padded to this many places after the point.
    pub(in crate::jinja) fn with_places(&self, places: i64) -> Decimal {
        self.rounded(places, Rounding::HalfEven)
    }

    pub(in crate::jinja) fn rounded(&self, places: i64, rounding: Rounding) -> Decimal {
        let exponent = -places.clamp(-MAX_EXPONENT, MAX_EXPONENT);
        let coefficient = if exponent > self.exponent {
            let unit = power_of_ten(exponent - self.exponent);
            let (kept, dropped) = self.coefficient.div_rem(&unit);
            let against_half = (&dropped * 2u8).cmp(&unit);
            let goes_up = match rounding {
                _ if dropped.is_zero() => false,
                Rounding::HalfEven if against_half.is_eq() => kept.is_odd(),
                Rounding::HalfEven | Rounding::HalfDown => against_half.is_gt(),
                Rounding::HalfUp => against_half.is_ge(),
                Rounding::Up => true,
                Rounding::Down => false,
                Rounding::Ceiling => !self.is_negative,
                Rounding::Floor => self.is_negative,
                Rounding::ZeroFiveUp => (&kept % 5u8).is_zero(),
            };
            kept + u8::from(goes_up)
        } else {
            &self.coefficient * power_of_ten(self.exponent - exponent)
        };
        Decimal { coefficient, exponent, ..*self }
    }

    /// Rounded or padded to this many significant digits.
    fn with_digits(&self, count: i64) -> Decimal {
        let rounded = self.with_places(count - self.digit_count() - self.exponent);
        // Rounding 99 up makes a digit more.
        if rounded.digit_count() > count {
            rounded.with_places(-rounded.exponent - 1)
        } else {
            rounded
        }
    }

    fn with_at_most(self, digits: i64) -> Decimal {
        if self.digit_count() > digits { self.with_digits(digits) } else { self }
    }

    /// Drops trailing zeros, until the exponent is `limit`.
    fn trimmed(mut self, limit: i64) -> Decimal {
        while self.exponent < limit && (&self.coefficient % 10u8).is_zero() {
            self.coefficient /= 10u8;
            self.exponent += 1;
        }
        self
    }

    pub(in crate::jinja) fn normalized(&self) -> Decimal {
        if self.coefficient.is_zero() {
            return Decimal { exponent: 0, ..self.clone() };
        }
        self.clone().with_at_most(PRECISION).trimmed(MAX_EXPONENT)
    }

    pub(in crate::jinja) fn negated(&self) -> Decimal {
        let has_sign = !self.is_zero() && self.class != Class::NotANumber;
        Decimal { is_negative: has_sign && !self.is_negative, ..self.abs() }
    }

    pub(in crate::jinja) fn abs(&self) -> Decimal {
        Decimal { is_negative: false, ..self.clone() }.with_at_most(PRECISION)
    }

    pub(in crate::jinja) fn compare(&self, other: &Decimal) -> Option<Ordering> {
        if !self.is_finite() || !other.is_finite() {
            let rank = |number: &Decimal| if number.is_finite() { 0.0 } else { number.to_f64() };
            return rank(self).partial_cmp(&rank(other));
        }
        let exponent = self.exponent.min(other.exponent);
        Some(self.scaled_to(exponent).cmp(&other.scaled_to(exponent)))
    }

    /// `None` if an operand is not finite, or the result is out of range or cannot be had exactly.
    pub(in crate::jinja) fn operate(&self, operator: Operator, other: &Decimal) -> Option<Decimal> {
        if !self.is_finite() || !other.is_finite() || (operator.divides() && other.is_zero()) {
            return None;
        }
        let exponent = self.exponent.min(other.exponent);
        let aligned = |number: &Decimal| number.scaled_to(exponent).into_parts().1;
        let product = Decimal {
            is_negative: self.is_negative != other.is_negative,
            ..Decimal::new(BigInt::ZERO, 0)
        };
        let exact = match operator {
            Operator::Add => self.plus(other),
            Operator::Subtract => {
                self.plus(&Decimal { is_negative: !other.is_negative, ..other.clone() })
            }
            Operator::Multiply => Decimal {
                coefficient: &self.coefficient * &other.coefficient,
                exponent: self.exponent + other.exponent,
                ..product
            },
            Operator::Divide => self.divided_by(other),
            // Unlike those of integers, these two round the quotient towards zero.
            Operator::FloorDivide => {
                Decimal { coefficient: aligned(self) / aligned(other), ..product }
            }
            Operator::Remainder => {
                Decimal { coefficient: aligned(self) % aligned(other), exponent, ..*self }
            }
            Operator::Power => self.raised_to(other)?,
        };
        let has_room = (exact.exponent + exact.digit_count()).abs() < MAX_EXPONENT - PRECISION;
        has_room.then(|| exact.with_at_most(PRECISION))
    }

    fn plus(&self, other: &Decimal) -> Decimal {
        let exponent = self.exponent.min(other.exponent);
        let sum = Decimal::new(self.scaled_to(exponent) + other.scaled_to(exponent), exponent);
        Decimal { is_negative: sum.is_negative || (self.is_negative && other.is_negative), ..sum }
    }

    fn divided_by(&self, other: &Decimal) -> Decimal {
        let ideal = self.exponent - other.exponent;
        let extra = other.digit_count() + PRECISION + 1;
        let (coefficient, remainder) =
            (&self.coefficient * power_of_ten(extra)).div_rem(&other.coefficient);
        let is_negative = self.is_negative != other.is_negative;
        let quotient = Decimal { is_negative, coefficient, exponent: ideal - extra, ..*self };
        if remainder.is_zero() { quotient.trimmed(ideal) } else { quotient.and_a_little() }
    }

    /// A last digit of 1 stands for a remainder, so that rounding sees no false tie.
    fn and_a_little(self) -> Decimal {
        let coefficient = &self.coefficient * 10u8 + 1u8;
        Decimal { coefficient, exponent: self.exponent - 1, ..self }
    }

    /// `None` of a negative number.
    pub(in crate::jinja) fn square_root(&self) -> Option<Decimal> {
        if self.is_negative && !self.is_zero() {
            return None;
        }
        let ideal = self.exponent.div_euclid(2);
        let exponent = ideal - PRECISION - 1;
        let (_, square) = self.scaled_to(2 * exponent).into_parts();
        let root = Decimal { coefficient: square.sqrt(), exponent, ..*self };
        let is_exact = root.coefficient.pow(2) == square;
        Some(
            if is_exact { root.trimmed(ideal) } else { root.and_a_little() }
                .with_at_most(PRECISION),
        )
    }

    /// Only whole powers.
    fn raised_to(&self, power: &Decimal) -> Option<Decimal> {
        let (numerator, denominator) = power.to_fraction()?;
        let (power, fraction) = numerator.div_rem(&denominator);
        let power = i64::from(power.to_i16()?);
        if !fraction.is_zero() || self.digit_count() * power.abs() > MAX_EXPONENT {
            return None;
        }
        let raised = Decimal {
            is_negative: self.is_negative && power % 2 != 0,
            coefficient: self.coefficient.pow(power.unsigned_abs() as u32),
            exponent: if self.is_zero() { 0 } else { self.exponent * power.abs() },
            ..*self
        };
        match power {
            1.. => Some(raised),
            _ if self.is_zero() => None,
            _ => Some(Decimal::new(BigInt::ONE, 0).divided_by(&raised)),
        }
    }

    /// Its size, without a sign, as the format type `e`, `f`, `g` or `%` shows it, in either case.
    pub(in crate::jinja) fn format_size(&self, kind: char, precision: Option<usize>) -> String {
        let suffix = if kind == '%' { "%" } else { "" };
        match self.class {
            Class::Infinite => return format!("Infinity{suffix}"),
            Class::NotANumber => return format!("NaN{suffix}"),
            Class::Finite => {}
        }
        let style = if kind == '%' { 'f' } else { kind.to_ascii_lowercase() };
        let precision = precision.map(|precision| precision as i64);
        let shift = if kind == '%' { 2 } else { 0 };
        let number = Decimal { exponent: self.exponent + shift, ..self.clone() };
        let number = match (style, precision) {
            ('f', Some(places)) => number.with_places(places),
            ('f', None) if number.is_zero() && number.exponent > 0 => number.with_places(0),
            ('e', Some(places)) if !number.is_zero() => number.with_digits(places + 1),
            ('g', Some(digits)) => number.with_at_most(digits.max(1)),
            _ => number,
        };
        let digits = number.coefficient.to_string();
        let magnitude = number.exponent + digits.len() as i64;
        let before_point = match (style, precision) {
            ('f', _) => magnitude,
            ('g', _) if number.exponent <= 0 && magnitude > -6 => magnitude,
            ('e', Some(places)) if number.is_zero() => 1 - places,
            _ => 1,
        };
        let mut text = with_point(&digits, before_point);
        if style == 'e' || magnitude != before_point {
            let letter = if kind.is_uppercase() { 'E' } else { 'e' };
            text += &format!("{letter}{:+}", magnitude - before_point);
        }
        text + suffix
    }
}

/// Puts a point after this many digits, with zeros on whichever side lacks them.
fn with_point(digits: &str, before: i64) -> String {
    match usize::try_from(before) {
        Ok(0) | Err(_) => format!("0.{}{digits}", "0".repeat(before.unsigned_abs() as usize)),
        Ok(before) if before >= digits.len() => format!("{digits:0<before$}"),
        Ok(before) => format!("{}.{}", &digits[..before], &digits[before..]),
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_negative { "-" } else { "" }, self.format_size('G', None))
    }
}

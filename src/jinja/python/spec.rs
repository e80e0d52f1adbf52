//! Python's format specification, such as `>10,.2f`, which `%` and `str.format` share.

use super::numbers::round_decimal;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::value::float_repr;
use crate::jinja::{Value, limits};

/// Beyond this, a float has only zeros to show.
const MOST_DIGITS: usize = 1100;

#[derive(Default)]
pub struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character if it is one of `choices`.
pub fn take_one_of(rest: &mut &str, choices: &str) -> Option<char> {
    let c = rest.chars().next().filter(|c| choices.contains(*c))?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

pub fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl Spec {
    pub fn parse(text: &str, is_for_number: bool) -> Result<Spec> {
        const ALIGNMENTS: &str = "<>^=";
        let mut spec = Spec::default();
        let rest = &mut { text };
        let mut chars = text.chars();
        if let Some(fill) =
            chars.next().filter(|_| chars.as_str().starts_with(|c| ALIGNMENTS.contains(c)))
        {
            (spec.fill, *rest) = (Some(fill), chars.as_str());
        }
        spec.align = take_one_of(rest, ALIGNMENTS);
        spec.sign = take_one_of(rest, "+- ");
        spec.alternate = take_one_of(rest, "#").is_some();
        if take_one_of(rest, "0").is_some() {
            spec.fill.get_or_insert('0');
            spec.align = spec.align.or(is_for_number.then_some('='));
        }
        spec.width = take_number(rest).unwrap_or(0);
        spec.grouping = take_one_of(rest, ",_");
        spec.precision = take_one_of(rest, ".").and_then(|_| take_number(rest));
        spec.kind = take_one_of(rest, "sbcdoxXneEfFgG%");
        if !rest.is_empty() {
            bail!("`{text}` is not a valid format");
        }
        Ok(spec)
    }

    pub fn apply(&self, value: &Value) -> Result<String> {
        limits::check_text(self.width)?;
        match (self.kind, value.as_int()) {
            (Some('c'), Some(code)) => {
                let c = u32::try_from(code).ok().and_then(char::from_u32);
                Ok(self.pad(
                    "",
                    &c.ok_or_else(|| Diagnostic::error(format!("{code} is not a character")))?
                        .to_string(),
                    '>',
                ))
            }
            (None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X'), Some(number)) => {
                Ok(self.integer(number))
            }
            (Some('c' | 'd' | 'b' | 'o' | 'x' | 'X'), None) => {
                Err(value.is_not("an integer to format"))
            }
            (None | Some('s'), _) if self.kind.is_some() || !value.is_number() => {
                let shown: String =
                    value.to_text().chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                Ok(self.pad("", &shown, '<'))
            }
            _ => self.fraction(value),
        }
    }

    fn integer(&self, number: i128) -> String {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits =
            format!("{digits:0>least$}", least = self.precision.unwrap_or(0).min(MOST_DIGITS));
        self.number(number < 0, if self.alternate { prefix } else { "" }, &digits)
    }

    fn fraction(&self, value: &Value) -> Result<String> {
        let number = value.need_float()?;
        let (size, places) = (number.abs(), self.precision.unwrap_or(6).min(MOST_DIGITS));
        let digits = match (self.kind.map(|kind| kind.to_ascii_lowercase()), value) {
            _ if !number.is_finite() => float_repr(size),
            (None | Some('f'), Value::Decimal(exact)) if self.precision.is_none() => {
                exact.abs().to_string()
            }
            (Some('f'), Value::Decimal(exact)) => round_decimal(exact.abs(), places).to_string(),
            (Some('f'), _) => format!("{size:.places$}"),
            (Some('%'), _) => format!("{:.places$}%", size * 100.0),
            (Some('e'), _) => {
                let (digits, exponent) = scientific(size, places);
                format!("{digits}e{exponent:+03}")
            }
            (None, _) if self.precision.is_none() => float_repr(size),
            _ => self.general(size, places.max(1)),
        };
        let digits =
            if self.kind.is_some_and(char::is_uppercase) { digits.to_uppercase() } else { digits };
        Ok(self.number(number.is_sign_negative() && !number.is_nan(), "", &digits))
    }

    /// Fixed or scientific, whichever suits this many significant digits.
    fn general(&self, size: f64, significant: usize) -> String {
        let trimmed = |digits: &str| match digits.contains('.') && !self.alternate {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits.to_owned(),
        };
        let (digits, exponent) = scientific(size, significant - 1);
        // Without a type, a fixed number always has a digit after the point.
        let needs_point = self.kind.is_none();
        if exponent < -4 || exponent >= significant as i32 - i32::from(needs_point) {
            return format!("{}e{exponent:+03}", trimmed(&digits));
        }
        let fixed = trimmed(&format!("{size:.*}", (significant as i32 - 1 - exponent) as usize));
        if needs_point && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    fn number(&self, is_negative: bool, prefix: &str, digits: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let lead: String = sign.into_iter().chain(prefix.chars()).collect();
        let Some(mark) = self.grouping else { return self.pad(&lead, digits, '>') };
        let (whole, rest) = digits.split_at(digits.find(['.', '%', 'e']).unwrap_or(digits.len()));
        let group = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        let mut grouped = String::new();
        for (index, digit) in whole.chars().enumerate() {
            grouped.extend((index > 0 && (whole.len() - index) % group == 0).then_some(mark));
            grouped.push(digit);
        }
        self.pad(&lead, &(grouped + rest), '>')
    }

    fn pad(&self, lead: &str, body: &str, usual_alignment: char) -> String {
        let missing = self.width.saturating_sub(lead.len() + body.chars().count());
        let fill = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        match self.align.unwrap_or(usual_alignment) {
            '<' => [lead, body, &fill(missing)].concat(),
            '^' => [&fill(missing / 2), lead, body, &fill(missing - missing / 2)].concat(),
            '=' => [lead, &fill(missing), body].concat(),
            _ => [&fill(missing), lead, body].concat(),
        }
    }
}

fn scientific(size: f64, places: usize) -> (String, i32) {
    let text = format!("{size:.places$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

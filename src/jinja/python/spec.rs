//! Python's format specification, such as `>10,.2f`, which `%` and `str.format` share.

use num_bigint::{BigInt, Sign};

use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::value::{Decimal, float_repr};
use crate::jinja::{Value, limits};

/// Well before this, a float has only zeros to show.
const MOST_DIGITS: usize = 5000;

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
    pub fn parse(text: &str, subject: &Value) -> Result<Spec> {
        const ALIGNMENTS: &str = "<>^=";
        let mut spec = Spec::default();
        let rest = &mut { text };
        let mut chars = text.chars();
        if let Some(fill) = chars.next()
            && chars.as_str().starts_with(|c| ALIGNMENTS.contains(c))
        {
            spec.fill = Some(fill);
            *rest = chars.as_str();
        }
        spec.align = take_one_of(rest, ALIGNMENTS);
        spec.sign = take_one_of(rest, "+- ");
        spec.alternate = take_one_of(rest, "#").is_some();
        if take_one_of(rest, "0").is_some() {
            spec.fill.get_or_insert('0');
            spec.align = spec.align.or(subject.is_number().then_some('='));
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
        if value.is_number() && self.kind != Some('s') && self.precision > Some(MOST_DIGITS) {
            bail!("a number cannot be shown to more than {MOST_DIGITS} digits");
        }
        match (self.kind, value.as_bigint()) {
            (Some('c'), Some(code)) => {
                let c = u32::try_from(&code).ok().and_then(char::from_u32);
                let c = c.ok_or_else(|| Diagnostic::error(format!("{code} is not a character")))?;
                Ok(self.pad("", &c.to_string(), '>'))
            }
            (Some('c'), None) if let Some(text) = value.as_str() => Ok(self.pad("", text, '>')),
            (None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X'), Some(number)) => {
                Ok(self.integer(&number))
            }
            (Some('c' | 'd' | 'b' | 'o' | 'x' | 'X'), None) => {
                Err(value.is_not("an integer to format"))
            }
            (None | Some('s'), _) if self.kind.is_some() || !value.is_number() => {
                let shown: String =
                    value.to_text().chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                Ok(self.pad("", &shown, '<'))
            }
            _ => match value {
                Value::Decimal(exact) => Ok(self.decimal(exact)),
                _ => Ok(self.float(value.need_float()?)),
            },
        }
    }

    fn integer(&self, number: &BigInt) -> String {
        let size = number.magnitude();
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits = format!("{digits:0>least$}", least = self.precision.unwrap_or(0));
        self.number(number.sign(), if self.alternate { prefix } else { "" }, &digits)
    }

    fn decimal(&self, number: &Decimal) -> String {
        let kind = match self.kind {
            Some('n') => 'g',
            other => other.unwrap_or('G'),
        };
        let sign = if number.is_negative() { Sign::Minus } else { Sign::Plus };
        let digits = number.format_size(kind, self.precision);
        if number.is_finite() || (self.fill, self.align) != (Some('0'), Some('=')) {
            return self.number(sign, "", &digits);
        }
        // Unlike a float's, a decimal's `NaN` takes no zeros in front.
        Spec { fill: None, align: None, ..*self }.number(sign, "", &digits)
    }

    fn float(&self, number: f64) -> String {
        let size = number.abs() * if self.kind == Some('%') { 100.0 } else { 1.0 };
        let places = self.precision.unwrap_or(6);
        let mut digits = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !size.is_finite() => float_repr(size),
            Some('f' | '%') => format!("{size:.places$}"),
            Some('e') => {
                let (digits, exponent) = scientific(size, places);
                format!("{digits}e{exponent:+03}")
            }
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, places.max(1)),
        };
        if self.alternate && size.is_finite() && !digits.contains('.') {
            digits.insert(digits.find('e').unwrap_or(digits.len()), '.');
        }
        match self.kind {
            Some('%') => digits.push('%'),
            Some('E' | 'F' | 'G') => digits.make_ascii_uppercase(),
            _ => {}
        }
        let is_negative = number.is_sign_negative() && !number.is_nan();
        self.number(if is_negative { Sign::Minus } else { Sign::Plus }, "", &digits)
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

    fn number(&self, sign: Sign, prefix: &str, digits: &str) -> String {
        let sign =
            if sign == Sign::Minus { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let lead: String = sign.into_iter().chain(prefix.chars()).collect();
        let (group, radix) =
            if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { (4, 16) } else { (3, 10) };
        let (whole, rest) =
            digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
        let (Some(mark), false) = (self.grouping, whole.is_empty()) else {
            return self.pad(&lead, digits, '>');
        };
        // Zeros that fill the width are digits too, and are grouped with the others.
        let is_zero_filled = self.fill == Some('0') && self.align == Some('=');
        let room =
            if is_zero_filled { self.width.saturating_sub(lead.len() + rest.len()) } else { 0 };
        let count = whole.len().max(room - room.saturating_sub(1) / (group + 1));
        let padded = std::iter::repeat_n('0', count - whole.len()).chain(whole.chars());
        let mut grouped = String::new();
        for (index, digit) in padded.enumerate() {
            grouped.extend((index > 0 && (count - index) % group == 0).then_some(mark));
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

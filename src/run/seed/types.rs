//! The type of a seed's column, from every value in it. It is dbt's choice wherever that keeps
//! the values; where dbt would fail or round, it is the narrowest type that does keep them.

use jiff::civil::{Date, DateTime};

use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    /// No value yet.
    Unknown,
    Number,
    Date,
    Timestamp,
    IsoTimestamp,
    Boolean,
    Text,
}

/// A value and its line.
type Example = Option<(String, u64)>;

pub struct Guess {
    family: Family,
    is_declared: bool,
    /// Of a declared column, whether its first value opens with a year, as DuckDB's casts need of a date.
    opens_with_year: Option<bool>,
    /// The most digits before the point and after it, and the largest whole number.
    whole_digits: usize,
    scale: usize,
    largest: u128,
    is_too_exact_for_double: bool,
    /// `NaN` or an infinity, which are numbers only among numbers.
    has_non_finite: bool,
    /// A value with spaces around it, or a NULL in a spelling that DuckDB is not told of.
    is_untidy: bool,
    leading_zero: Example,
    /// A time that a TIMESTAMP cannot hold whole, what it loses, and a type that would hold it.
    clipped_time: Option<(String, u64, &'static str, &'static str)>,
    /// A number or date in a local spelling, while every value so far is one or a plain one.
    local_spelling: Example,
    has_plain_text: bool,
    /// dbt takes `1_000`, `1,000`, `5%` and `$5` for numbers, which DuckDB then refuses.
    has_other_than_dressed_numbers: bool,
}

pub fn is_null(trimmed: &str) -> bool {
    trimmed.is_empty() || trimmed.eq_ignore_ascii_case("null")
}

impl Guess {
    /// For a column that `column_types` gives a type.
    pub fn declared() -> Guess {
        Guess {
            family: Family::Text,
            is_declared: true,
            has_plain_text: true,
            has_other_than_dressed_numbers: true,
            ..Guess::undeclared()
        }
    }

    pub fn undeclared() -> Guess {
        Guess {
            family: Family::Unknown,
            is_declared: false,
            opens_with_year: None,
            whole_digits: 0,
            scale: 0,
            largest: 0,
            is_too_exact_for_double: false,
            has_non_finite: false,
            is_untidy: false,
            clipped_time: None,
            leading_zero: None,
            local_spelling: None,
            has_plain_text: false,
            has_other_than_dressed_numbers: false,
        }
    }

    pub fn see(&mut self, cell: &str, line: u64) {
        if self.is_declared && self.opens_with_year.is_none() && !is_null(cell.trim()) {
            self.opens_with_year =
                Some(cell.trim().bytes().take_while(u8::is_ascii_digit).count() >= 4);
        }
        if self.has_plain_text && self.has_other_than_dressed_numbers {
            return;
        }
        // The commonest kind of value, of which only the length can tell anything new.
        if self.family == Family::Number
            && matches!(cell.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 9 && rest.iter().all(u8::is_ascii_digit))
        {
            self.whole_digits = self.whole_digits.max(cell.len());
            return;
        }
        let is_like_the_others = match self.family {
            Family::Date => is_plain_date(cell.as_bytes()),
            Family::Timestamp => is_plain_timestamp(cell.as_bytes()),
            _ => false,
        };
        if is_like_the_others {
            return;
        }
        let value = cell.trim();
        if is_null(value) {
            self.is_untidy |= !matches!(cell, "" | "null" | "NULL" | "Null");
            return;
        }
        let family = if self.see_number(value, line) { Family::Number } else { family_of(value) };
        self.is_untidy |= value.len() != cell.len();
        if family == Family::Text && value.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
            self.has_non_finite = true;
            return;
        }
        if family == Family::IsoTimestamp && self.clipped_time.is_none() {
            self.clipped_time = lost_in_timestamp(value)
                .map(|(loss, keeper)| (value.to_owned(), line, loss, keeper));
        }
        if family != Family::Number && !self.has_other_than_dressed_numbers {
            self.has_other_than_dressed_numbers = !value
                .replace(['_', ',', '%', '$', '€', '£'], "")
                .parse::<f64>()
                .is_ok_and(f64::is_finite);
        }
        if family == Family::Text && is_local_spelling(value) {
            self.local_spelling.get_or_insert_with(|| (value.to_owned(), line));
        } else if family == Family::Text {
            self.has_plain_text = true;
        }
        self.family = if self.family == Family::Unknown || self.family == family {
            family
        } else {
            Family::Text
        };
    }

    fn see_number(&mut self, value: &str, line: u64) -> bool {
        let unsigned = value.strip_prefix(['-', '+']).unwrap_or(value);
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (mantissa, exponent) = match unsigned.bytes().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&unsigned[..at], unsigned[at + 1..].parse::<i16>().ok()),
            None => (unsigned, Some(0)),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let Some(exponent) = exponent else { return false };
        if !is_digits(whole) || !is_digits(fraction) || whole.len() + fraction.len() == 0 {
            return false;
        }
        if whole.len() > 1 && whole.starts_with('0') {
            self.leading_zero.get_or_insert_with(|| (value.to_owned(), line));
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let trailing_zeros =
            if fraction.is_empty() { whole.len() - whole.trim_end_matches('0').len() } else { 0 };
        let scale = (fraction.len() as i64 - i64::from(exponent) - trailing_zeros as i64).max(0);
        self.scale = self.scale.max(scale as usize);
        self.whole_digits =
            self.whole_digits.max((whole.len() as i64 + i64::from(exponent)).max(0) as usize);
        if exponent != 0 {
            self.largest = self.largest.max(unsigned.parse::<f64>().unwrap_or(f64::MAX) as u128);
        } else if whole.len() > 9 {
            // The most negative value of a type is one further out than its most positive.
            self.largest = self.largest.max(
                whole
                    .parse()
                    .map_or(u128::MAX, |size: u128| size - u128::from(value.starts_with('-'))),
            );
        }
        // Near the ends of its range a double has fewer digits, and past them none.
        let may_be_rounded = whole.len() + fraction.len() > 15 || exponent < -290;
        if may_be_rounded && !self.is_too_exact_for_double {
            self.is_too_exact_for_double =
                !survives_as_double(unsigned, format!("{whole}{fraction}").trim_matches('0'));
        }
        true
    }

    pub fn sql_type(&self) -> String {
        let digits = self.whole_digits + self.scale;
        let name = match self.family {
            _ if self.is_text() => "VARCHAR",
            _ if self.has_non_finite => "DOUBLE",
            Family::Unknown => "INTEGER",
            Family::Number if self.scale == 0 && self.largest <= i32::MAX as u128 => "INTEGER",
            Family::Number if self.scale == 0 && self.largest <= i64::MAX as u128 => "BIGINT",
            Family::Number if self.scale == 0 && digits <= 38 => "HUGEINT",
            Family::Number if !self.is_too_exact_for_double && self.whole_digits < 300 => "DOUBLE",
            Family::Number if digits <= 38 => return format!("DECIMAL(38,{})", self.scale),
            Family::Date => "DATE",
            Family::Timestamp | Family::IsoTimestamp => "TIMESTAMP",
            Family::Boolean => "BOOLEAN",
            Family::Number | Family::Text => "VARCHAR",
        };
        name.to_owned()
    }

    /// Whether dbt would fail to load this column, or round it.
    pub fn differs_under_dbt(&self) -> bool {
        match self.family {
            Family::Number => !matches!(self.sql_type().as_str(), "INTEGER" | "DOUBLE"),
            Family::Text => !self.is_declared && !self.has_other_than_dressed_numbers,
            _ => false,
        }
    }

    pub fn may_be_a_local_date(&self) -> bool {
        self.opens_with_year == Some(false)
    }

    pub fn is_text(&self) -> bool {
        let fits_double = self.family == Family::Number
            && !self.is_too_exact_for_double
            && self.whole_digits < 300;
        self.family == Family::Text || (self.has_non_finite && !fits_double)
    }

    pub fn needs_tidying(&self) -> bool {
        self.is_untidy && !self.is_text()
    }

    /// Whether a column of the type `stored` takes these values unchanged.
    pub fn fits(&self, stored: &str) -> bool {
        let own = self.sql_type();
        let wider: &[&str] = match own.as_str() {
            "INTEGER" => &["BIGINT", "HUGEINT", "DOUBLE"],
            "BIGINT" => &["HUGEINT"],
            "DATE" => &["TIMESTAMP"],
            _ => &[],
        };
        (self.family == Family::Unknown && !self.has_non_finite)
            || stored == own
            || stored == "VARCHAR"
            || wider.contains(&stored)
    }

    /// What someone might not expect of this column.
    pub fn remark(&self, name: &str, file: &str) -> Option<Diagnostic> {
        let say = |place: String, what: String, hint: &str| {
            Some(
                Diagnostic::warning("Seed", format!("{place}: the column `{name}` {what}"))
                    .hint(hint.replace("NAME", name)),
            )
        };
        if let (Family::IsoTimestamp, Some((value, line, loss, keeper))) =
            (self.family, &self.clipped_time)
        {
            return say(
                format!("{file}:{line}"),
                format!("is loaded as TIMESTAMP, as in dbt, so `{value}` loses its {loss}"),
                &format!("to prevent that, set `column_types: {{NAME: {keeper}}}`"),
            );
        }
        match (self.family, &self.leading_zero, &self.local_spelling) {
            _ if self.is_declared || self.has_plain_text => None,
            (Family::Number, Some((value, line)), _) if self.sql_type() != "VARCHAR" => say(
                format!("{file}:{line}"),
                format!("is loaded as numbers, as in dbt, so `{value}` loses its leading zeros"),
                "to keep them, set `column_types: {NAME: varchar}`",
            ),
            (Family::Number, ..) if self.scale > 0 && self.is_too_exact_for_double => say(
                file.to_owned(),
                format!(
                    "has more digits than a DOUBLE keeps, and is loaded as {}",
                    self.sql_type()
                ),
                "`column_types: {NAME: double}` rounds it, as dbt does",
            ),
            (Family::Text, _, Some((value, line))) => say(
                format!("{file}:{line}"),
                format!(
                    "is loaded as text, since `{value}` is not spelled as a plain number or an ISO date"
                ),
                "write the likes of 1234.5 and 2024-01-31, or say `column_types: {NAME: varchar}`",
            ),
            _ => None,
        }
    }
}

/// Whether the nearest double prints back as the same significant `digits`.
fn survives_as_double(number: &str, digits: &str) -> bool {
    let printed = number.parse::<f64>().map(|double| {
        [format!("{double:.*e}", digits.len().saturating_sub(1)), format!("{double:e}")]
    });
    printed.into_iter().flatten().any(|text| {
        text.split('e').next().unwrap_or_default().replace('.', "").trim_matches('0') == digits
    })
}

/// What a TIMESTAMP drops of an ISO date and time, and the type that would not.
fn lost_in_timestamp(value: &str) -> Option<(&'static str, &'static str)> {
    let time = value.split_once('T')?.1;
    let (clock, offset) = time.split_once(['+', '-']).unwrap_or((time, ""));
    let is_significant = |digits: &str| digits.contains(|c| matches!(c, '1'..='9'));
    if is_significant(offset) {
        return Some(("offset", "timestamptz"));
    }
    is_significant(clock.split_once('.')?.1.get(6..)?).then_some(("nanoseconds", "timestamp_ns"))
}

/// `2024-01-31` exactly, which is told far sooner than by `strptime`.
fn is_plain_date(text: &[u8]) -> bool {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return false };
    let pairs = [[a, b], [c, d], [e, f], [g, h]].map(two_digits);
    let [Some(century), Some(year), Some(month), Some(day)] = pairs else { return false };
    Date::new(i16::from(century) * 100 + i16::from(year), month, day).is_ok()
}

/// `2024-01-31 23:59:59` exactly.
fn is_plain_timestamp(text: &[u8]) -> bool {
    let &[ref date @ .., b' ', a, b, b':', c, d, b':', e, f] = text else { return false };
    let time = [[a, b], [c, d], [e, f]].map(two_digits);
    matches!(time, [Some(0..24), Some(0..60), Some(0..60)]) && is_plain_date(date)
}

fn two_digits([tens, ones]: [u8; 2]) -> Option<i8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| ((tens - b'0') * 10 + ones - b'0') as i8)
}

fn family_of(value: &str) -> Family {
    let bytes = value.as_bytes();
    if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") {
        Family::Boolean
    } else if bytes.len() < 8 || bytes[4] != b'-' || !bytes[0].is_ascii_digit() {
        Family::Text
    } else if bytes.len() <= 10 {
        if Date::strptime("%Y-%m-%d", value).is_ok() { Family::Date } else { Family::Text }
    } else if bytes[10] == b'T' {
        if value.trim_end_matches('Z').parse::<DateTime>().is_ok() {
            Family::IsoTimestamp
        } else {
            Family::Text
        }
    } else if DateTime::strptime("%Y-%m-%d %H:%M:%S", value).is_ok() {
        Family::Timestamp
    } else {
        Family::Text
    }
}

/// The likes of `1,234.50`, `1.234,5`, `12%`, `$5`, `(7)`, `31/01/2024` and `Jan 31, 2024`.
fn is_local_spelling(value: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let runs: Vec<&str> =
        value.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()).collect();
    let is_digits = |run: &&str| run.bytes().all(|byte| byte.is_ascii_digit());
    let is_month = |run: &&str| {
        run.len() <= 9
            && MONTHS
                .iter()
                .any(|month| run.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(month)))
    };
    let is_amount = runs.iter().all(is_digits)
        && value.chars().all(|c| c.is_ascii_digit() || ",.%$€£¥()'-−\u{a0}\u{202f} ".contains(c))
        && !value.trim_start_matches(['-', '$', '(']).contains('-')
        && (runs.len() <= 2
            || runs[1..runs.len() - 1].iter().all(|run| run.len() == 3)
                && runs[0].len() <= 3
                && runs.len() < 4
            || value.contains(','));
    let is_date = runs.len() >= 3
        && runs[..3]
            .iter()
            .all(|run| (is_digits(run) && matches!(run.len(), 1 | 2 | 4)) || is_month(run))
        && runs[..3].iter().filter(|run| run.len() == 4 && is_digits(run)).count() <= 1
        && (runs[..3].iter().any(|run| run.len() >= 3) || value.contains('/'))
        && value.as_bytes().get(4) != Some(&b'-');
    !runs.is_empty() && (is_amount || is_date)
}

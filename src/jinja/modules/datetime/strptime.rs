//! Python's `strptime`. jiff's differs in how many digits a field takes, in case and in spaces.

use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::{Date, Time};

use super::moment::{DEFAULT_DATE, Kind, Moment};
use super::zone::Zone;
use super::{invalid, iso_week_date};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::unicode::is_space;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const DIRECTIVES: &str = "YGymdHIMSjUWVwufbBaApzZ";

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Literal(char),
    Spaces,
    Directive(char),
}

/// What a directive read.
#[derive(Clone, Copy)]
struct Field<'t> {
    directive: char,
    text: &'t str,
    number: i32,
}

pub fn strptime(text: &str, format: &str) -> Result<Moment> {
    let mut fields = Vec::new();
    if read(&pieces(format)?, text, &mut fields) != Some("") {
        bail!("'{text}' does not fit the format '{format}'");
    }
    Fields(fields).moment()
}

fn pieces(format: &str) -> Result<Vec<Piece>> {
    let mut all = Vec::new();
    let mut chars = format.chars();
    while let Some(c) = chars.next() {
        let more = match (c, if c == '%' { chars.next() } else { None }) {
            (_, Some('%')) => vec![Piece::Literal('%')],
            (_, Some('c')) => pieces("%a %b %d %X %Y")?,
            (_, Some('x')) => pieces("%m/%d/%y")?,
            (_, Some('X')) => pieces("%H:%M:%S")?,
            (_, Some(letter)) if DIRECTIVES.contains(letter) => vec![Piece::Directive(letter)],
            ('%', letter) => {
                bail!("`strptime` has no directive `%{}`", String::from_iter(letter))
            }
            _ if is_space(c) && all.last() == Some(&Piece::Spaces) => continue,
            _ if is_space(c) => vec![Piece::Spaces],
            _ => vec![Piece::Literal(c)],
        };
        for piece in more {
            // This also bounds the readings that are tried.
            if let Piece::Directive(letter) = piece
                && all.contains(&piece)
            {
                bail!("the format '{format}' has `%{letter}` twice");
            }
            all.push(piece);
        }
    }
    Ok(all)
}

/// The text that is left after the first reading that gets through all `pieces`.
fn read<'t>(pieces: &[Piece], mut text: &'t str, fields: &mut Vec<Field<'t>>) -> Option<&'t str> {
    for (index, piece) in pieces.iter().enumerate() {
        text = match *piece {
            Piece::Literal(c) => text.strip_prefix(|given: char| given.eq_ignore_ascii_case(&c))?,
            Piece::Spaces => text.strip_prefix(is_space)?.trim_start_matches(is_space),
            Piece::Directive(directive) => {
                return readings(directive, text).into_iter().find_map(|(length, number)| {
                    let (text, after) = text.split_at(length);
                    let rest = read(&pieces[index + 1..], after, fields)?;
                    fields.push(Field { directive, text, number });
                    Some(rest)
                });
            }
        };
    }
    Some(text)
}

/// Each way in which a directive can begin `text`, as a length and a number. The longest is first.
fn readings(directive: char, text: &str) -> Vec<(usize, i32)> {
    let numbers = |digits: RangeInclusive<usize>, values: RangeInclusive<i32>| {
        let number = |length| Some((length, whole_number(text.get(..length)?)?));
        digits.rev().filter_map(number).filter(|(_, number)| values.contains(number)).collect()
    };
    let names = |names: &str, longest: usize| {
        let fits = |(name, number): (&str, i32)| {
            let name = &name[..longest.min(name.len())];
            text.get(..name.len())?.eq_ignore_ascii_case(name).then_some((name.len(), number))
        };
        names.split(' ').zip(1..).filter_map(fits).collect()
    };
    match directive {
        'Y' | 'G' => numbers(4..=4, 1..=9999),
        'y' => numbers(2..=2, 0..=99),
        'm' | 'I' => numbers(1..=2, 1..=12),
        'd' if text.starts_with(' ') => {
            Vec::from_iter(text.get(1..2).and_then(whole_number).map(|day| (2, day)))
        }
        'd' => numbers(1..=2, 1..=31),
        'H' => numbers(1..=2, 0..=23),
        'M' => numbers(1..=2, 0..=59),
        'S' => numbers(1..=2, 0..=61),
        'j' => numbers(1..=3, 1..=366),
        'U' | 'W' | 'V' => numbers(1..=2, 0..=53),
        'w' => numbers(1..=1, 0..=6),
        'u' => numbers(1..=1, 1..=7),
        'f' => numbers(1..=6, 0..=999_999),
        'b' => names(MONTHS, 3),
        'B' => names(MONTHS, usize::MAX),
        'a' => names(WEEKDAYS, 3),
        'A' => names(WEEKDAYS, usize::MAX),
        'p' => names("am pm", 2),
        'Z' => names("utc gmt", 3),
        _ if text.starts_with('Z') => vec![(1, 0)],
        _ => [9, 7, 6, 5]
            .into_iter()
            .filter_map(|length| Some((length, offset_seconds(text.get(..length)?)?)))
            .collect(),
    }
}

fn whole_number(digits: &str) -> Option<i32> {
    digits.parse().ok().filter(|_| digits.starts_with(|c: char| c.is_ascii_digit()))
}

/// Of `+hhmm` or `+hhmmss`, with or without colons.
fn offset_seconds(text: &str) -> Option<i32> {
    let clock = text.strip_prefix(['+', '-'])?;
    let (hours, mut rest) = clock.split_at_checked(2)?;
    let separator = if rest.starts_with(':') { ":" } else { "" };
    let mut seconds = whole_number(hours)? * 3600;
    for unit in [60, 1] {
        if !rest.is_empty() {
            let part;
            (part, rest) = rest.strip_prefix(separator)?.split_at_checked(2)?;
            seconds += whole_number(part).filter(|part| *part < 60)? * unit;
        }
    }
    rest.is_empty().then_some(if text.starts_with('-') { -seconds } else { seconds })
}

/// From last to first, so that the later of two directives with one meaning is found.
struct Fields<'t>(Vec<Field<'t>>);

impl Fields<'_> {
    fn get(&self, directives: &str) -> Option<Field<'_>> {
        self.0.iter().find(|field| directives.contains(field.directive)).copied()
    }

    fn number(&self, directives: &str) -> Option<i32> {
        self.get(directives).map(|field| field.number)
    }

    fn moment(&self) -> Result<Moment> {
        let hour = match self.get("HI") {
            Some(Field { directive: 'I', number, .. }) => {
                number % 12 + if self.number("p") == Some(2) { 12 } else { 0 }
            }
            other => other.map_or(0, |hour| hour.number),
        };
        let [minute, second] = ["M", "S"].map(|field| self.number(field).unwrap_or(0) as i8);
        let nanos = self.get("f").map_or(0, |f| f.number * 10i32.pow(9 - f.text.len() as u32));
        let time = Time::new(hour as i8, minute, second, nanos).map_err(invalid)?;
        let zone = self.number("z").map(|seconds| Zone::fixed(seconds.into())).transpose()?;
        let zone = match (zone, self.get("Z")) {
            (Some(zone), Some(name)) => Some(zone.called(name.text)),
            (zone, _) => zone,
        };
        Ok(Moment { zone, ..Moment::naive(Kind::DateTime, self.date()?.to_datetime(time)) })
    }

    fn date(&self) -> Result<Date> {
        let year = match self.get("Yy") {
            Some(Field { directive: 'y', number, .. }) => 1969 + (number + 31) % 100,
            other => other.map_or(DEFAULT_DATE.year().into(), |year| year.number),
        } as i16;
        // From Monday, which is 1, to Sunday.
        let weekday = self.number("aAwu").map(|day| (day + 6) % 7 + 1);
        match (self.number("G"), self.number("V"), weekday) {
            (None, None, _) => {}
            (Some(year), Some(week), Some(day)) => {
                return iso_week_date(year.into(), week.into(), day.into());
            }
            _ => bail!("`%G` and `%V` go together, and with a weekday such as `%u`"),
        }
        let new_year = Date::new(year, 1, 1).map_err(invalid)?;
        let days = match (self.number("j"), self.get("UW"), weekday) {
            (Some(day), ..) => day - 1,
            (None, Some(week), Some(weekday)) => {
                let into_week = |day: i32| if week.directive == 'U' { day % 7 } else { day - 1 };
                let first = into_week(new_year.weekday().to_monday_one_offset().into());
                let week_start = match week.number {
                    0 => -first,
                    number => (7 - first) % 7 + 7 * (number - 1),
                };
                week_start + into_week(weekday)
            }
            _ => {
                let [month, day] = ["mbB", "d"].map(|field| self.number(field).unwrap_or(1) as i8);
                return Date::new(year, month, day).map_err(invalid);
            }
        };
        new_year.checked_add(days.days()).map_err(invalid)
    }
}

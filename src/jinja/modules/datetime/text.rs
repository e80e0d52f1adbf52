//! Dates and times to and from text.

use jiff::civil::Date;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::Pieces;

use super::moment::{DEFAULT_DATE, FIRST_DATE, Kind, Moment};
use super::zone::{Zone, offset_text};
use super::{invalid, iso_week_date};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::Value;

/// Python's `timespec`.
#[derive(Clone, Copy)]
pub enum Precision {
    Auto,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    Microseconds,
}

impl Precision {
    pub fn named(name: &Value) -> Result<Precision> {
        Ok(match name.str_or("auto")? {
            "auto" => Precision::Auto,
            "hours" => Precision::Hours,
            "minutes" => Precision::Minutes,
            "seconds" => Precision::Seconds,
            "milliseconds" => Precision::Milliseconds,
            "microseconds" => Precision::Microseconds,
            other => bail!("`{other}` is not a `timespec`, as `seconds` is"),
        })
    }
}

pub fn iso(moment: &Moment, separator: char, precision: Precision) -> String {
    let civil = moment.civil;
    let micros = civil.subsec_nanosecond() / 1000;
    let time =
        format!("{:02}:{:02}:{:02}.{micros:06}", civil.hour(), civil.minute(), civil.second());
    let time = match precision {
        Precision::Hours => &time[..2],
        Precision::Minutes => &time[..5],
        Precision::Seconds => &time[..8],
        Precision::Milliseconds => &time[..12],
        Precision::Auto if micros == 0 => &time[..8],
        Precision::Auto | Precision::Microseconds => &time,
    };
    let offset = moment.zone.as_ref().map(|zone| offset_text(zone.offset, ":")).unwrap_or_default();
    match moment.kind {
        Kind::Date => civil.date().to_string(),
        // Without a date, such a zone has no one offset.
        Kind::Time if moment.zone.as_ref().is_some_and(Zone::ever_changes) => time.to_owned(),
        Kind::Time => format!("{time}{offset}"),
        Kind::DateTime => format!("{}{separator}{time}{offset}", civil.date()),
    }
}

pub fn strftime(moment: &Moment, format: &str) -> Result<String> {
    // These directives mean something else to jiff, or need a zone that a moment may lack.
    let mut rest = format;
    let mut respelled = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        let directive;
        (directive, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        let zone = moment.zone.as_ref();
        respelled.push_str(before);
        respelled.push_str(&match directive {
            "f" => format!("{:06}", moment.civil.subsec_nanosecond() / 1000),
            "y" => format!("{:02}", moment.civil.year() % 100),
            "s" => moment.elapsed()?.as_secs().to_string(),
            "z" => zone.map(|zone| offset_text(zone.offset, "")).unwrap_or_default(),
            "Z" => zone.and_then(Zone::abbreviation).unwrap_or_default().replace('%', "%%"),
            "q" | "Q" | "N" | "." | ":" => format!("%%{directive}"),
            // These ask for a locale's other digits or era, and C's has none.
            "E" | "O" if rest.starts_with(char::is_alphabetic) => "%".to_owned(),
            _ => format!("%{directive}"),
        });
    }
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(moment.civil)
        .to_string_with_config(&config, respelled + rest)
        .map_err(invalid)
}

pub fn parse_iso(kind: Kind, text: &str) -> Result<Moment> {
    read_iso(kind, text)
        .ok_or_else(|| Diagnostic::error(format!("'{text}' is not a date or time in ISO format")))
}

fn read_iso(kind: Kind, text: &str) -> Option<Moment> {
    if kind == Kind::Time {
        return read_iso_time(kind, DEFAULT_DATE, text.strip_prefix('T').unwrap_or(text));
    }
    let (date, rest) = read_iso_date(text)?;
    // Any one character may stand between the date and the time.
    let mut rest = rest.chars();
    match rest.next() {
        None => Some(Moment::naive(kind, date.into())),
        Some(_) if kind == Kind::Date => None,
        Some(_) => read_iso_time(kind, date, rest.as_str()),
    }
}

/// A date by month or by week, with or without hyphens, and the text after it.
fn read_iso_date(text: &str) -> Option<(Date, &str)> {
    let length = match text.as_bytes().get(4..)? {
        [b'-', b'W', _, _, b'-', ..] => 10,
        [b'-', b'W', ..] | [b'W', _, _, b'0'..=b'9', ..] => 8,
        [b'W', ..] => 7,
        [b'-', ..] => 10,
        _ => 8,
    };
    let (written, rest) = text.split_at_checked(length)?;
    let date = match written.replace('-', "").split_once('W') {
        None => written.parse().ok()?,
        Some((year, week)) => {
            let (week, day) = week.split_at_checked(2)?;
            let day = if day.is_empty() { 1 } else { day.parse().ok()? };
            iso_week_date(year.parse().ok()?, week.parse().ok()?, day).ok()?
        }
    };
    (date >= FIRST_DATE).then_some((date, rest))
}

fn read_iso_time(kind: Kind, date: Date, time: &str) -> Option<Moment> {
    // jiff takes a leap second and a zone's name in brackets, and Python neither.
    if time.replace(':', "").get(4..6) == Some("60") || time.contains('[') {
        return None;
    }
    let whole = format!("{date}T{time}");
    let pieces = Pieces::parse(&whole).ok()?;
    let zone = pieces.to_numeric_offset().map(Zone::of_offset);
    Some(Moment { zone, ..Moment::naive(kind, date.to_datetime(pieces.time()?)) })
}

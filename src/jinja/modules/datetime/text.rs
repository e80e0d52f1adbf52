//! Dates and times to and from text.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::{BrokenDownTime, Config, Meridiem, PosixCustom};

use super::invalid;
use super::moment::{DEFAULT_DATE, Kind, Moment};
use super::zone::{Zone, offset_text};
use crate::diagnostic::{Diagnostic, Result};

/// `precision` is Python's `timespec`.
pub fn iso(moment: &Moment, separator: &str, precision: &str) -> String {
    let civil = moment.civil;
    let micros = civil.subsec_nanosecond() / 1000;
    let time =
        format!("{:02}:{:02}:{:02}.{micros:06}", civil.hour(), civil.minute(), civil.second());
    let time = match precision {
        "hours" => &time[..2],
        "minutes" => &time[..5],
        "milliseconds" => &time[..12],
        "seconds" => &time[..8],
        "auto" if micros == 0 => &time[..8],
        _ => &time,
    };
    let offset = moment.zone.as_ref().map(|zone| offset_text(zone.offset, ":")).unwrap_or_default();
    match moment.kind {
        Kind::Date => civil.date().to_string(),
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
            "Z" => zone.map(|zone| zone.abbreviation.replace('%', "%%")).unwrap_or_default(),
            _ => format!("%{directive}"),
        });
    }
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(moment.civil)
        .to_string_with_config(&config, respelled + rest)
        .map_err(invalid)
}

pub fn strptime(text: &str, format: &str) -> Result<Moment> {
    // Python's `%z` takes `Z` and a colon too, and its `%Z` takes UTC's name but sets no zone.
    let zulu = match text.strip_suffix('Z') {
        Some(local) if format.ends_with("%z") => Some(format!("{local}+0000")),
        _ => None,
    };
    let parse = |format: &str| {
        let parse = |format| BrokenDownTime::parse(format, zulu.as_deref().unwrap_or(text)).ok();
        parse(format.replace("%Z", "UTC"))
            .or_else(|| parse(format.replace("%z", "%:z").replace("%Z", "GMT")))
    };
    // Python heeds `%p` only beside `%I`, and takes `%I` without it to be before noon.
    let has_twelve_hours = format.contains("%I");
    let parsed = if format.contains("%p") && !has_twelve_hours {
        ["AM", "PM", "am", "pm"].iter().find_map(|half| parse(&format.replace("%p", half)))
    } else {
        parse(format)
    };
    let mut parsed = parsed
        .ok_or_else(|| Diagnostic::error(format!("'{text}' does not fit the format '{format}'")))?;
    if has_twelve_hours && parsed.meridiem().is_none() {
        parsed.set_meridiem(Some(Meridiem::AM));
    }
    let year = parsed.year().unwrap_or(DEFAULT_DATE.year());
    let date = match (parsed.month(), parsed.to_date()) {
        (None, Ok(by_week_or_day_of_year)) => by_week_or_day_of_year,
        (month, _) => {
            Date::new(year, month.unwrap_or(1), parsed.day().unwrap_or(1)).map_err(invalid)?
        }
    };
    let [hour, minute, second] =
        [parsed.hour(), parsed.minute(), parsed.second()].map(Option::unwrap_or_default);
    let time = Time::new(hour, minute, second, parsed.subsec_nanosecond().unwrap_or(0))
        .map_err(invalid)?;
    let zone = parsed.offset().map(|offset| Zone::fixed(offset.seconds().into())).transpose()?;
    Ok(Moment { zone, ..Moment::naive(Kind::DateTime, date.to_datetime(time)) })
}

pub fn parse_iso(kind: Kind, text: &str) -> Result<Moment> {
    let refuse = || Diagnostic::error(format!("'{text}' is not a date or time in ISO format"));
    let with_date =
        if kind == Kind::Time { format!("{DEFAULT_DATE}T{text}") } else { text.to_owned() };
    let pieces = jiff::fmt::temporal::Pieces::parse(&with_date).map_err(|_| refuse())?;
    if kind == Kind::Date && pieces.time().is_some() {
        return Err(refuse());
    }
    let zone = pieces
        .to_numeric_offset()
        .map(|offset| Zone::fixed(offset.seconds().into()))
        .transpose()?;
    Ok(Moment {
        zone,
        ..Moment::naive(kind, pieces.date().to_datetime(pieces.time().unwrap_or_default()))
    })
}

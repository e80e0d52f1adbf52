//! Time zones, as pytz has them: a datetime keeps the offset that it was given until it is converted.

use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::delta::{Delta, SECOND};
use super::invalid;
use super::moment::Moment;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Args, Interpreter, Object, Value};

/// Before any zone's first change of rules.
const LONG_AGO: Timestamp = Timestamp::constant(-6_000_000_000, 0);

#[derive(Clone)]
pub struct Zone {
    name: Arc<str>,
    /// `None` if the offset never changes.
    rules: Option<TimeZone>,
    pub offset: Offset,
    pub abbreviation: Arc<str>,
    pub is_summer: bool,
}

impl From<Zone> for Value {
    fn from(zone: Zone) -> Value {
        Value::object(zone)
    }
}

pub fn construct(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [offset, name] = args.or_none("timezone", 1, ["offset", "name"])?;
    let delta = offset.downcast::<Delta>().ok_or_else(|| offset.is_not("a timedelta"))?;
    let zone = Zone::fixed((delta.micros / SECOND) as i64)?;
    Ok(Zone::constant(name.str_or(&zone.name)?, zone.offset).into())
}

/// Such as `+02:00`.
pub fn offset_text(offset: Offset, separator: &str) -> String {
    let sign = if offset.is_negative() { '-' } else { '+' };
    let seconds = offset.seconds().abs();
    let text = format!("{sign}{:02}{separator}{:02}", seconds / 3600, seconds / 60 % 60);
    if seconds % 60 == 0 { text } else { format!("{text}{separator}{:02}", seconds % 60) }
}

/// Settles a time that a zone's clocks skip or repeat.
#[derive(Clone, Copy)]
pub enum Season {
    Summer,
    Winter,
}

impl Season {
    fn of(is_dst: &Value) -> Season {
        if is_dst.is_true() { Season::Summer } else { Season::Winter }
    }
}

impl Zone {
    fn constant(name: &str, offset: Offset) -> Zone {
        Zone { name: name.into(), rules: None, offset, abbreviation: name.into(), is_summer: false }
    }

    pub fn utc() -> Zone {
        Zone::constant("UTC", Offset::UTC)
    }

    pub fn fixed(seconds: i64) -> Result<Zone> {
        let offset = Offset::from_seconds(seconds.try_into().unwrap_or(i32::MAX));
        offset.map(Zone::of_offset).map_err(invalid)
    }

    pub fn of_offset(offset: Offset) -> Zone {
        if offset.is_zero() {
            return Zone::utc();
        }
        Zone::constant(&format!("UTC{}", offset_text(offset, ":")), offset)
    }

    /// As in pytz, it has its oldest offset until it is used with `localize` or `astimezone`.
    pub fn named(name: &str) -> Result<Zone> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Zone::utc());
        }
        let rules = TimeZone::get(name).map_err(|_| {
            let error = Diagnostic::error(format!("there is no time zone named `{name}`"));
            error.suggest(name, jiff::tz::db().available().map(|known| known.to_string()))
        })?;
        Ok(Zone::with_rules(rules).at(LONG_AGO))
    }

    pub fn system() -> Zone {
        Zone::with_rules(TimeZone::system())
    }

    fn with_rules(rules: TimeZone) -> Zone {
        Zone {
            name: rules.iana_name().unwrap_or("local").into(),
            rules: Some(rules),
            ..Zone::utc()
        }
    }

    pub fn optional(value: &Value) -> Result<Option<&Zone>> {
        if value.is_none() {
            Ok(None)
        } else {
            value.downcast().map(Some).ok_or_else(|| value.is_not("a time zone"))
        }
    }

    /// With the offset that holds at this instant, to the minute.
    pub fn at(&self, instant: Timestamp) -> Zone {
        let Some(rules) = &self.rules else { return self.clone() };
        let info = rules.to_offset_info(instant);
        let offset = Offset::from_seconds((info.offset().seconds() + 30).div_euclid(60) * 60)
            .unwrap_or(info.offset());
        Zone {
            offset,
            abbreviation: info.abbreviation().into(),
            is_summer: info.dst().is_dst(),
            ..self.clone()
        }
    }

    /// With the offset that holds when its clocks show this.
    pub fn showing(&self, civil: DateTime, season: Season) -> Result<Zone> {
        let Some(rules) = &self.rules else { return Ok(self.clone()) };
        let candidates = rules.to_ambiguous_timestamp(civil);
        let is_repeated = matches!(candidates.offset(), AmbiguousOffset::Fold { .. });
        let is_summer = matches!(season, Season::Summer);
        let instant =
            if is_repeated == is_summer { candidates.earlier() } else { candidates.later() };
        Ok(self.at(instant.map_err(invalid)?))
    }

    pub fn offset_duration(&self) -> SignedDuration {
        SignedDuration::from_secs(self.offset.seconds().into())
    }

    /// Answers `utcoffset`, `tzname` and `dst`.
    pub fn describe(&self, question: &str) -> Value {
        match question {
            "utcoffset" => Value::timedelta(self.offset_duration()),
            "tzname" => self.abbreviation.clone().into(),
            _ => Value::timedelta(SignedDuration::from_hours(self.is_summer.into())),
        }
    }
}

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        "timezone"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        (name == "zone").then(|| self.name.clone().into())
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "localize" | "normalize" | "utcoffset" | "tzname" | "dst")
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let [given, summer] = args.or_none(name, 1, ["dt", "is_dst"])?;
        if given.is_none() && !name.ends_with("ize") {
            return Ok(if self.rules.is_none() { self.describe(name) } else { Value::None });
        }
        let moment = Moment::of(&given)?;
        Ok(match name {
            "normalize" => Moment::after_epoch(moment.elapsed()?, Some(self)).into(),
            "localize" if moment.zone.is_some() => {
                bail!("`localize` takes a datetime with no time zone; use `astimezone`")
            }
            "localize" => Moment {
                zone: Some(self.showing(moment.civil, Season::of(&summer))?),
                ..moment.clone()
            }
            .into(),
            _ => self.showing(moment.civil, Season::of(&summer))?.describe(name),
        })
    }

    fn write_str(&self, out: &mut String) {
        out.push_str(&self.name);
    }

    fn repr(&self) -> String {
        format!("<{}>", self.name)
    }

    fn equals(&self, other: &Value) -> bool {
        other
            .downcast::<Zone>()
            .is_some_and(|other| other.name == self.name && other.offset == self.offset)
    }
}

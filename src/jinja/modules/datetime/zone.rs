//! Time zones, as pytz has them: a datetime keeps the offset that it was given until it is converted.

use std::sync::Arc;

use jiff::civil::{DateTime, date};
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

/// The class that it has in Python. They differ in what they call themselves.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// `datetime.timezone`.
    Standard,
    /// One of pytz's with a name.
    Named,
    /// `pytz.FixedOffset`.
    FixedOffset,
}

#[derive(Clone)]
pub struct Zone {
    class: Class,
    name: Arc<str>,
    /// `None` if the offset never changes.
    rules: Option<TimeZone>,
    pub offset: Offset,
    abbreviation: Arc<str>,
    /// When it had this offset, if that is one of summer time.
    summer: Option<Timestamp>,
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
    Ok(zone.called(name.str_or(&zone.name)?).into())
}

/// Of all zones, in order. A system's folder of them has a few other files too.
pub fn names() -> Vec<String> {
    let mut names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
    names.retain(|name| name.starts_with(char::is_uppercase) && name != "Factory");
    names.sort_unstable();
    names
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
    /// Such a time is an error.
    Unknown,
}

impl Season {
    fn of(is_dst: Option<Value>) -> Season {
        match is_dst {
            Some(Value::None) => Season::Unknown,
            Some(is_dst) if is_dst.is_true() => Season::Summer,
            _ => Season::Winter,
        }
    }
}

impl Zone {
    fn constant(class: Class, name: &str, offset: Offset) -> Zone {
        let name: Arc<str> = name.into();
        Zone { class, name: name.clone(), rules: None, offset, abbreviation: name, summer: None }
    }

    pub fn utc() -> Zone {
        Zone::constant(Class::Named, "UTC", Offset::UTC)
    }

    pub fn called(&self, name: &str) -> Zone {
        Zone::constant(self.class, name, self.offset)
    }

    pub fn fixed_in_pytz(minutes: i64) -> Result<Zone> {
        if minutes == 0 {
            return Ok(Zone::utc());
        }
        let offset = Zone::fixed(minutes.saturating_mul(60))?.offset;
        Ok(Zone::constant(Class::FixedOffset, &format!("pytz.FixedOffset({minutes})"), offset))
    }

    pub fn fixed(seconds: i64) -> Result<Zone> {
        let offset = Offset::from_seconds(seconds.try_into().unwrap_or(i32::MAX));
        offset.map(Zone::of_offset).map_err(invalid)
    }

    pub fn of_offset(offset: Offset) -> Zone {
        let shift = if offset.is_zero() { String::new() } else { offset_text(offset, ":") };
        Zone::constant(Class::Standard, &format!("UTC{shift}"), offset)
    }

    /// As in pytz, it has its oldest offset until it is used with `localize` or `astimezone`.
    pub fn named(name: &str) -> Result<Zone> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Zone::utc());
        }
        let rules = TimeZone::get(name).map_err(|_| {
            let error = Diagnostic::error(format!("there is no time zone named `{name}`"));
            error.suggest(name, names())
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
            summer: info.dst().is_dst().then_some(instant),
            ..self.clone()
        }
    }

    /// With the offset that holds when its clocks show this.
    pub fn showing(&self, civil: DateTime, season: Season) -> Result<Zone> {
        let Some(rules) = &self.rules else { return Ok(self.clone()) };
        // The last day of the year 9999 is beyond what a `Timestamp` holds.
        let candidates = rules.to_ambiguous_timestamp(civil.min(date(9999, 12, 29).into()));
        if matches!(season, Season::Unknown) && candidates.is_ambiguous() {
            bail!("the clocks of {} skip or repeat {civil}; set `is_dst`", self.name);
        }
        let is_repeated = matches!(candidates.offset(), AmbiguousOffset::Fold { .. });
        let is_summer = matches!(season, Season::Summer);
        let instant =
            if is_repeated == is_summer { candidates.earlier() } else { candidates.later() };
        Ok(self.at(instant.map_err(invalid)?))
    }

    pub fn offset_duration(&self) -> SignedDuration {
        SignedDuration::from_secs(self.offset.seconds().into())
    }

    pub fn abbreviation(&self) -> Option<&str> {
        (self.class != Class::FixedOffset).then_some(&self.abbreviation)
    }

    /// How far its clocks are ahead of their standard time, if it knows.
    pub fn daylight_saving(&self) -> Option<SignedDuration> {
        let (Some(rules), Some(instant)) = (&self.rules, self.summer) else {
            return (self.class != Class::Standard).then_some(SignedDuration::ZERO);
        };
        let winter = rules.preceding(instant).find(|change| !change.dst().is_dst());
        let usual = SignedDuration::from_hours(1);
        Some(winter.map_or(usual, |winter| self.offset.duration_since(winter.offset())))
    }

    pub fn ever_changes(&self) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.following(LONG_AGO).next().is_some())
    }

    /// Answers `utcoffset`, `tzname` and `dst`.
    pub fn describe(&self, question: &str) -> Value {
        match question {
            "utcoffset" => Value::timedelta(self.offset_duration()),
            "tzname" => self.abbreviation().into(),
            _ => self.daylight_saving().map(Value::timedelta).into(),
        }
    }
}

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        "timezone"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match (name, self.class) {
            ("zone", Class::FixedOffset) => Some(Value::None),
            ("zone", _) => Some(self.name.clone().into()),
            _ => None,
        }
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "localize" | "normalize" | "fromutc" | "utcoffset" | "tzname" | "dst")
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let [given, is_dst] = args.bind(name, 1, ["dt", "is_dst"])?;
        let given = given.unwrap_or_default();
        let season = Season::of(is_dst);
        match name {
            "utcoffset" | "tzname" | "dst" if !self.ever_changes() => {
                return Ok(self.describe(name));
            }
            "tzname" if given.is_none() => return Ok(self.name.clone().into()),
            "utcoffset" | "dst" if given.is_none() => return Ok(Value::None),
            _ => {}
        }
        let moment = Moment::of(&given)?;
        Ok(match name {
            "fromutc" => Moment::after_epoch(moment.in_no_zone().since_epoch(), Some(self)).into(),
            "normalize" if moment.zone.is_none() => {
                bail!("`normalize` takes a datetime with a time zone; use `localize`")
            }
            "normalize" => Moment::after_epoch(moment.elapsed()?, Some(self)).into(),
            "localize" if moment.zone.is_some() => {
                bail!("`localize` takes a datetime with no time zone; use `astimezone`")
            }
            "localize" => {
                Moment { zone: Some(self.showing(moment.civil, season)?), ..moment.clone() }.into()
            }
            _ => self.showing(moment.civil, season)?.describe(name),
        })
    }

    fn write_str(&self, out: &mut String) {
        out.push_str(&self.name);
    }

    fn repr(&self) -> String {
        let Zone { name, abbreviation, .. } = self;
        let offset = self.describe("utcoffset");
        match self.class {
            Class::FixedOffset => name.to_string(),
            Class::Standard if self.offset.is_zero() => "datetime.timezone.utc".to_owned(),
            Class::Standard => format!("datetime.timezone({offset:?})"),
            Class::Named if self.rules.is_none() => format!("<{name}>"),
            Class::Named if !self.ever_changes() => format!("<StaticTzInfo '{name}'>"),
            Class::Named => {
                let sign = if self.offset.is_negative() { "" } else { "+" };
                let season = if self.summer.is_some() { "DST" } else { "STD" };
                format!("<DstTzInfo '{name}' {abbreviation}{sign}{offset} {season}>")
            }
        }
    }

    fn equals(&self, other: &Value) -> bool {
        other
            .downcast::<Zone>()
            .is_some_and(|other| other.name == self.name && other.offset == self.offset)
    }
}

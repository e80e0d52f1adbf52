//! Python's `date`, `time` and `datetime`, which differ only in the fields that they show.

use std::cmp::Ordering;
use std::ops::Range;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Timestamp};

use super::delta::{DAY, Delta};
use super::text::Precision;
use super::zone::{Season, Zone};
use super::{invalid, text};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::value::NamedTuple;
use crate::jinja::{Args, Interpreter, Object, Operator, Value, args};

pub const FIRST_DATE: Date = date(1, 1, 1);
/// What Python formats a time of day with, and assumes when a date is parsed in part.
pub const DEFAULT_DATE: Date = date(1900, 1, 1);
const FIELDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Date,
    Time,
    DateTime,
}

impl Kind {
    fn name(self) -> &'static str {
        ["date", "time", "datetime"][self as usize]
    }

    /// Its part of [`FIELDS`].
    fn fields(self) -> Range<usize> {
        [0..3, 3..7, 0..7][self as usize].clone()
    }
}

#[derive(Clone)]
pub struct Moment {
    pub kind: Kind,
    pub civil: DateTime,
    pub zone: Option<Zone>,
    /// Whether it is the second time that the clocks show this.
    pub fold: bool,
}

impl From<Moment> for Value {
    fn from(moment: Moment) -> Value {
        Value::object(moment)
    }
}

impl Moment {
    /// Drops the fields that this kind lacks, and anything finer than a microsecond.
    pub fn naive(kind: Kind, civil: DateTime) -> Moment {
        let time = civil.time().with().nanosecond(0).build().unwrap_or(civil.time());
        let date = if kind == Kind::Time { DEFAULT_DATE } else { civil.date() };
        Moment {
            kind,
            civil: date.to_datetime(if kind == Kind::Date { Time::midnight() } else { time }),
            zone: None,
            fold: false,
        }
    }

    /// Without a zone, it is what this machine's clock would show.
    pub fn at(instant: Timestamp, zone: Option<&Zone>) -> Moment {
        let local = zone.map_or_else(|| Zone::system().at(instant), |zone| zone.at(instant));
        let moment = Moment::naive(Kind::DateTime, local.offset.to_datetime(instant));
        Moment { zone: zone.map(|_| local), ..moment }
    }

    pub fn of(value: &Value) -> Result<&Moment> {
        value.downcast().ok_or_else(|| value.is_not("a date or a time"))
    }

    pub fn construct(kind: Kind, args: Args) -> Result<Value> {
        let required = if kind == Kind::Time { 0 } else { 3 };
        Moment::naive(kind, DEFAULT_DATE.into())
            .replaced(kind.name(), required, args)
            .map(Value::from)
    }

    pub fn only(&self, kind: Kind) -> Moment {
        Moment::naive(kind, self.civil)
    }

    pub fn in_no_zone(&self) -> Moment {
        self.only(self.kind)
    }

    fn fields(&self) -> [i64; 7] {
        let civil = self.civil;
        let [month, day, hour, minute, second] =
            [civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()]
                .map(i64::from);
        [
            civil.year().into(),
            month,
            day,
            hour,
            minute,
            second,
            i64::from(civil.subsec_nanosecond()) / 1000,
        ]
    }

    /// With the fields that `args` gives, of which the first `required` must be there.
    fn replaced(&self, function: &str, required: usize, mut args: Args) -> Result<Moment> {
        let mut fields = self.fields();
        let own = self.kind.fields();
        let zone = if args.positional.len() == own.len() + 1 {
            args.positional.pop()
        } else {
            args.take("tzinfo")
        };
        let zone = zone.map_or(Ok(self.zone.clone()), |zone| {
            Zone::optional(&zone).map(|zone| zone.cloned())
        })?;
        let fold = args.take("fold").map_or(self.fold, |fold| fold.is_true());
        let names: [&str; 7] =
            std::array::from_fn(|index| FIELDS[(own.start + index) % FIELDS.len()]);
        for (index, given) in args.bind(function, required, names)?.iter().enumerate() {
            match given {
                Some(_) if index >= own.len() => return Err(args::unknown(function, names[index])),
                Some(given) => fields[own.start + index] = given.need_int()?,
                None => {}
            }
        }
        let ranges = [1..=9999, 1..=12, 1..=31, 0..=23, 0..=59, 0..=59, 0..=999_999];
        if let Some(index) =
            (0..fields.len()).find(|index| !ranges[*index].contains(&fields[*index]))
        {
            bail!(
                "the {} must be from {} to {}, not {}",
                FIELDS[index],
                ranges[index].start(),
                ranges[index].end(),
                fields[index]
            );
        }
        let [_, month, day, hour, minute, second, _] = fields.map(|field| field as i8);
        let civil = DateTime::new(
            fields[0] as i16,
            month,
            day,
            hour,
            minute,
            second,
            fields[6] as i32 * 1000,
        );
        Ok(Moment {
            kind: self.kind,
            civil: civil.map_err(invalid)?,
            zone: if self.kind == Kind::Date { None } else { zone },
            fold,
        })
    }

    /// Counts one with no zone as UTC.
    pub fn since_epoch(&self) -> SignedDuration {
        self.civil.duration_since(date(1970, 1, 1).into())
            - self.zone.as_ref().map_or(SignedDuration::ZERO, Zone::offset_duration)
    }

    /// Since the epoch. Counts one with no zone as this machine's time, as Python does.
    pub fn elapsed(&self) -> Result<SignedDuration> {
        let season = if self.fold { Season::Winter } else { Season::Summer };
        let zone =
            self.zone.clone().map_or_else(|| Zone::system().showing(self.civil, season), Ok)?;
        Ok(Moment { zone: Some(zone), ..self.clone() }.since_epoch())
    }

    /// As `at`, for any time up to the end of the year 9999. A `Timestamp` stops a day short of
    /// that, and 9999-12-31 is what people write for "no end".
    pub fn after_epoch(elapsed: SignedDuration, zone: Option<&Zone>) -> Moment {
        let last = SignedDuration::from_secs(Timestamp::MAX.as_second());
        let within = elapsed.clamp(Timestamp::MIN.as_duration(), last);
        let moment = Moment::at(Timestamp::from_duration(within).unwrap_or_default(), zone);
        Moment { civil: moment.civil.saturating_add(elapsed.saturating_sub(within)), ..moment }
    }

    pub fn shifted(&self, by: Delta) -> Result<Moment> {
        match self.civil.checked_add(by.duration()) {
            Ok(civil) if civil.date() >= FIRST_DATE => {
                Ok(Moment { civil, fold: false, ..self.clone() })
            }
            _ => bail!("the result is outside the years 1 to 9999"),
        }
    }

    /// The time from `other` to it, if they are of a kind and both or neither have a zone.
    fn since(&self, other: &Value) -> Option<SignedDuration> {
        let other = other.downcast::<Moment>()?;
        (self.kind == other.kind && self.zone.is_some() == other.zone.is_some())
            .then(|| self.since_epoch() - other.since_epoch())
    }

    /// Python lets a class method, such as `today`, be called on an instance too.
    fn class_member(&self, name: &str) -> Option<Value> {
        super::member(self.kind.name())?.attr(name)
    }

    /// `is_dst` is 1, 0, or -1 where that is unknown.
    fn time_tuple(&self, is_dst: i64) -> Value {
        const NAMES: [&str; 11] = [
            "tm_year",
            "tm_mon",
            "tm_mday",
            "tm_hour",
            "tm_min",
            "tm_sec",
            "tm_wday",
            "tm_yday",
            "tm_isdst",
            "tm_zone",
            "tm_gmtoff",
        ];
        let [year, month, day, hour, minute, second, _] = self.fields();
        let weekday = self.civil.weekday().to_monday_zero_offset().into();
        let day_of_year = self.civil.day_of_year().into();
        let parts = [year, month, day, hour, minute, second, weekday, day_of_year, is_dst];
        NamedTuple::of(Some("time.struct_time"), &NAMES, parts.map(Value::from))
    }

    fn answer(&self, name: &str) -> Result<Value> {
        let weekday = i64::from(self.civil.weekday().to_monday_one_offset());
        Ok(match name {
            "weekday" => (weekday - 1).into(),
            "isoweekday" => weekday.into(),
            "isocalendar" => {
                let week = self.civil.iso_week_date();
                let parts = [week.year().into(), week.week().into(), weekday].map(Value::from);
                NamedTuple::of(
                    Some("datetime.IsoCalendarDate"),
                    &["year", "week", "weekday"],
                    parts,
                )
            }
            "toordinal" => {
                (self.civil.date().duration_since(FIRST_DATE).as_hours() / 24 + 1).into()
            }
            "ctime" => text::strftime(self, "%a %b %e %H:%M:%S %Y")?.into(),
            "date" => self.only(Kind::Date).into(),
            "time" => self.only(Kind::Time).into(),
            "timetz" => Moment { zone: self.zone.clone(), ..self.only(Kind::Time) }.into(),
            "timetuple" => {
                let saving = self.zone.as_ref().and_then(Zone::daylight_saving);
                self.time_tuple(saving.map_or(-1, |saving| i64::from(!saving.is_zero())))
            }
            "utctimetuple" => {
                Moment::after_epoch(self.since_epoch(), Some(&Zone::utc())).time_tuple(0)
            }
            "timestamp" => (self.elapsed()?.as_micros() as f64 / 1e6).into(),
            _ => self.zone.as_ref().map(|zone| zone.describe(name)).into(),
        })
    }
}

impl Object for Moment {
    fn type_name(&self) -> &'static str {
        self.kind.name()
    }

    fn attr(&self, name: &str) -> Option<Value> {
        if name == "tzinfo" && self.kind != Kind::Date {
            return Some(self.zone.clone().into());
        }
        if name == "fold" && self.kind != Kind::Date {
            return Some(Value::Int(self.fold.into()));
        }
        match self.kind.fields().find(|index| FIELDS[*index] == name) {
            Some(index) => Some(self.fields()[index].into()),
            None if matches!(name, "min" | "max" | "resolution") => self.class_member(name),
            None => None,
        }
    }

    fn has_method(&self, name: &str) -> bool {
        match name {
            "strftime" | "isoformat" | "replace" => true,
            "weekday" | "isoweekday" | "isocalendar" | "toordinal" | "ctime" | "timetuple" => {
                self.kind != Kind::Time
            }
            "utcoffset" | "tzname" | "dst" => self.kind != Kind::Date,
            "date" | "time" | "timetz" | "timestamp" | "astimezone" | "utctimetuple" => {
                self.kind == Kind::DateTime
            }
            "fromisoformat" => true,
            "today" | "fromtimestamp" | "fromordinal" | "fromisocalendar" => {
                self.kind != Kind::Time
            }
            "now" | "utcnow" | "strptime" | "utcfromtimestamp" | "combine" => {
                self.kind == Kind::DateTime
            }
            _ => false,
        }
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        Ok(match name {
            "strftime" => {
                let [format] = args.exactly(name, ["format"])?;
                text::strftime(self, format.need_str()?)?.into()
            }
            "isoformat" if self.kind == Kind::Time => {
                let [precision] = args.or_none(name, 0, ["timespec"])?;
                text::iso(self, 'T', Precision::named(&precision)?).into()
            }
            "isoformat" => {
                let [separator, precision] = args.or_none(name, 0, ["sep", "timespec"])?;
                let Ok(separator) = separator.str_or("T")?.parse() else {
                    bail!("the separator must be exactly one character")
                };
                text::iso(self, separator, Precision::named(&precision)?).into()
            }
            "replace" => self.replaced(name, 0, args)?.into(),
            "astimezone" => {
                let [zone] = args.or_none(name, 0, ["tz"])?;
                Moment::after_epoch(
                    self.elapsed()?,
                    Some(&Zone::optional(&zone)?.cloned().unwrap_or_else(Zone::system)),
                )
                .into()
            }
            _ => match self.class_member(name) {
                Some(function @ Value::Function(_)) => vm.call(&function, args)?,
                _ => no_arguments(name, args, self.answer(name)?)?,
            },
        })
    }

    fn write_str(&self, out: &mut String) {
        out.push_str(&text::iso(self, ' ', Precision::Auto));
    }

    fn repr(&self) -> String {
        let mut shown = self.kind.fields();
        // Seconds and microseconds are left off the end when they are zero.
        while shown.end > 5 && self.fields()[shown.end - 1] == 0 {
            shown.end -= 1;
        }
        let zone = self.zone.iter().map(|zone| format!("tzinfo={}", zone.repr()));
        let numbers = self.fields().map(|field| field.to_string());
        let fold = self.fold.then(|| "fold=1".to_owned());
        let parts: Vec<_> = numbers[shown].iter().cloned().chain(fold).chain(zone).collect();
        format!("datetime.{}({})", self.kind.name(), parts.join(", "))
    }

    fn format(&self, spec: &str) -> Option<Result<String>> {
        Some(text::strftime(self, spec))
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        Some(self.since(other)?.cmp(&SignedDuration::ZERO))
    }

    fn hash_code(&self) -> u64 {
        self.since_epoch().as_micros() as u64
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        let (delta, sign) = match (left.downcast::<Delta>(), operator, right.downcast::<Delta>()) {
            _ if self.kind == Kind::Time => return None,
            (Some(delta), Operator::Add, _) | (_, Operator::Add, Some(delta)) => (delta, 1),
            (_, Operator::Subtract, Some(delta)) => (delta, -1),
            (None, Operator::Subtract, None) => {
                return Some(Ok(Value::timedelta(left.downcast::<Moment>()?.since(right)?)));
            }
            _ => return None,
        };
        // A date moves by whole days only.
        let micros =
            if self.kind == Kind::Date { delta.micros.div_euclid(DAY) * DAY } else { delta.micros };
        Some(self.shifted(Delta { micros: micros * sign }).map(Value::from))
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(text::iso(self, 'T', Precision::Auto).into())
    }
}

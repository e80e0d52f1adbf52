//! `modules.datetime` and `modules.pytz`, on `jiff`: their classes and class methods.

mod delta;
mod moment;
mod strptime;
mod text;
mod zone;

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use self::delta::Delta;
use self::moment::{Kind, Moment};
use self::zone::Zone;
use super::Class;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::python::class::unbound_method;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::{Args, Interpreter, NativeFn, Value, set_of};

impl Value {
    pub fn date(date: Date) -> Value {
        Moment::naive(Kind::Date, date.into()).into()
    }

    pub fn time(time: Time) -> Value {
        Moment::naive(Kind::Time, moment::DEFAULT_DATE.to_datetime(time)).into()
    }

    pub fn naive_datetime(civil: DateTime) -> Value {
        Moment::naive(Kind::DateTime, civil).into()
    }

    /// A datetime whose zone is a fixed offset from UTC.
    pub fn offset_datetime(civil: DateTime, offset: Offset) -> Value {
        Moment { zone: Some(Zone::of_offset(offset)), ..Moment::naive(Kind::DateTime, civil) }
            .into()
    }

    pub fn offset_time(time: Time, offset: Offset) -> Value {
        let naive = Moment::naive(Kind::Time, moment::DEFAULT_DATE.to_datetime(time));
        Moment { zone: Some(Zone::of_offset(offset)), ..naive }.into()
    }

    pub fn utc_datetime(instant: Timestamp) -> Value {
        Moment::at(instant, Some(&Zone::utc())).into()
    }

    /// This long after the epoch, in the zone of this name if there is one and otherwise in UTC.
    pub fn zoned_datetime_after(elapsed: SignedDuration, zone: &str) -> Value {
        Moment::after_epoch(elapsed, Some(&Zone::named(zone).unwrap_or_else(|_| Zone::utc())))
            .into()
    }

    pub fn timedelta(duration: SignedDuration) -> Value {
        Value::object(Delta::of(duration))
    }

    /// Whether it is a date, time, datetime or timedelta.
    pub fn is_temporal(&self) -> bool {
        self.downcast::<Moment>().is_some() || self.downcast::<Delta>().is_some()
    }
}

fn invalid(error: jiff::Error) -> Diagnostic {
    Diagnostic::error(format!("invalid date or time: {error}"))
}

fn iso_week_date(year: i64, week: i64, weekday: i64) -> Result<Date> {
    let date = || {
        let weekday = Weekday::from_monday_one_offset(weekday.try_into().ok()?).ok()?;
        ISOWeekDate::new(year.try_into().ok()?, week.try_into().ok()?, weekday).ok()
    };
    match date() {
        Some(date) if year >= 1 => Ok(date.date()),
        _ => bail!("the year {year} has no day {weekday} of a week {week}"),
    }
}

pub fn member(name: &str) -> Option<Value> {
    Some(match name {
        "date" => Class::named(
            "datetime.date",
            |_, args| Moment::construct(Kind::Date, args),
            date_member,
        ),
        "time" => Class::named(
            "datetime.time",
            |_, args| Moment::construct(Kind::Time, args),
            time_member,
        ),
        "datetime" => Class::named(
            "datetime.datetime",
            |_, args| Moment::construct(Kind::DateTime, args),
            datetime_member,
        ),
        "timedelta" => Class::named("datetime.timedelta", delta::construct, delta::member),
        "timezone" => Class::named("datetime.timezone", zone::construct, |name| {
            (name == "utc").then(|| Zone::of_offset(Offset::UTC).into())
        }),
        "tzinfo" => Class::named("datetime.tzinfo", zone::construct, |_| None),
        _ => return None,
    })
}

pub fn pytz_member(name: &str) -> Option<Value> {
    Some(match name {
        "utc" | "UTC" => Zone::utc().into(),
        "timezone" => Value::Function(|_, args| {
            let [name] = args.exactly("timezone", ["zone"])?;
            Zone::named(name.need_str()?).map(Value::from)
        }),
        "FixedOffset" => Value::Function(|_, args| {
            let [minutes] = args.exactly("FixedOffset", ["offset"])?;
            Zone::fixed_in_pytz(minutes.need_int()?).map(Value::from)
        }),
        "all_timezones" | "common_timezones" => zone::names().into_iter().collect(),
        "all_timezones_set" | "common_timezones_set" => {
            set_of(&zone::names().into_iter().collect()).ok()?
        }
        _ => return None,
    })
}

fn date_member(name: &str) -> Option<Value> {
    let function: NativeFn = match name {
        "today" => {
            |vm, args| no_arguments("today", args, Moment::at(vm.now(), None).only(Kind::Date))
        }
        "fromisoformat" => |_, args| from_iso(Kind::Date, args),
        "fromtimestamp" => |_, args| Ok(from_timestamp(args)?.only(Kind::Date).into()),
        "fromordinal" => |_, args| Ok(from_ordinal(args)?.only(Kind::Date).into()),
        "fromisocalendar" => |_, args| from_iso_calendar(Kind::Date, args),
        // Unlike a datetime's own, it leaves the time out.
        "isoformat" => |_, args| {
            let [date] = args.exactly("isoformat", ["self"])?;
            Ok(Moment::of(&date)?.civil.date().to_string().into())
        },
        _ => return shared_member(Kind::Date, name),
    };
    Some(Value::Function(function))
}

fn time_member(name: &str) -> Option<Value> {
    if name == "fromisoformat" {
        return Some(Value::Function(|_, args| from_iso(Kind::Time, args)));
    }
    shared_member(Kind::Time, name)
}

fn datetime_member(name: &str) -> Option<Value> {
    let function: NativeFn = match name {
        "now" | "today" => |vm, args| {
            let [zone] = args.or_none("now", 0, ["tz"])?;
            Ok(Moment::at(vm.now(), Zone::optional(&zone)?).into())
        },
        "utcnow" => |vm, args| {
            no_arguments("utcnow", args, Moment::at(vm.now(), Some(&Zone::utc())).in_no_zone())
        },
        "fromisoformat" => |_, args| from_iso(Kind::DateTime, args),
        "fromtimestamp" => |_, args| from_timestamp(args).map(Value::from),
        "utcfromtimestamp" => {
            |_, args| Ok(from_timestamp(args.with("tz", Zone::utc()))?.in_no_zone().into())
        }
        "fromordinal" => |_, args| from_ordinal(args).map(Value::from),
        "strptime" => |_, args| {
            let [given, format] = args.exactly("strptime", ["date_string", "format"])?;
            strptime::strptime(given.need_str()?, format.need_str()?).map(Value::from)
        },
        "fromisocalendar" => |_, args| from_iso_calendar(Kind::DateTime, args),
        "combine" => combine,
        _ => return shared_member(Kind::DateTime, name),
    };
    Some(Value::Function(function))
}

fn shared_member(kind: Kind, name: &str) -> Option<Value> {
    match name {
        "min" => Some(Moment::naive(kind, moment::FIRST_DATE.into()).into()),
        "max" => Some(Moment::naive(kind, DateTime::MAX).into()),
        "resolution" => {
            Some(Value::object(Delta { micros: if kind == Kind::Date { delta::DAY } else { 1 } }))
        }
        _ => unbound_method(&Moment::naive(kind, moment::DEFAULT_DATE.into()).into(), name),
    }
}

fn from_iso(kind: Kind, args: Args) -> Result<Value> {
    let [given] = args.exactly("fromisoformat", ["date_string"])?;
    text::parse_iso(kind, given.need_str()?).map(Value::from)
}

fn from_iso_calendar(kind: Kind, args: Args) -> Result<Value> {
    let [year, week, day] = args.exactly("fromisocalendar", ["year", "week", "day"])?;
    let date = iso_week_date(year.need_int()?, week.need_int()?, day.need_int()?)?;
    Ok(Moment::naive(kind, date.into()).into())
}

fn from_timestamp(args: Args) -> Result<Moment> {
    /// From the start of the year 1 to the end of 9999.
    const SECONDS: std::ops::Range<f64> = -62_135_596_800.0..253_402_300_800.0;
    let [given, zone] = args.or_none("fromtimestamp", 1, ["timestamp", "tz"])?;
    let seconds = given.need_float()?;
    if !SECONDS.contains(&seconds) {
        bail!("{given} seconds after 1970 is outside the years 1 to 9999");
    }
    let micros = seconds as i64 * 1_000_000 + (seconds.fract() * 1e6).round_ties_even() as i64;
    Ok(Moment::after_epoch(SignedDuration::from_micros(micros), Zone::optional(&zone)?))
}

fn from_ordinal(args: Args) -> Result<Moment> {
    let [day] = args.exactly("fromordinal", ["ordinal"])?;
    let days = i128::from(day.need_int()?) - 1;
    Moment::naive(Kind::DateTime, moment::FIRST_DATE.into()).shifted(Delta::new(days * delta::DAY)?)
}

fn combine(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [date, time, zone] = args.bind("combine", 2, ["date", "time", "tzinfo"])?;
    let [date, time] = [date, time].map(Option::unwrap_or_default);
    let (date, time) = (Moment::of(&date)?, Moment::of(&time)?);
    let zone = zone.as_ref().map_or(Ok(time.zone.as_ref()), Zone::optional)?.cloned();
    let civil = date.civil.date().to_datetime(time.civil.time());
    Ok(Moment { kind: Kind::DateTime, civil, zone, fold: time.fold }.into())
}

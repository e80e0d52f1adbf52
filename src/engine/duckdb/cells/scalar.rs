//! The types that hold no other values, decoded from their bytes.

use duckdb::ffi;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;
use num_bigint::{BigInt, BigUint, Sign};

use super::Zone;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::Value;

const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The start of Python's calendar.
const EARLIEST: DateTime = DateTime::constant(1, 1, 1, 0, 0, 0, 0);

/// What a time is counted in, with its length in nanoseconds.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds = 1_000_000_000,
    Millis = 1_000_000,
    Micros = 1_000,
    Nanos = 1,
}

#[derive(Clone, Copy)]
pub enum Type {
    Boolean,
    /// An integer of this many bytes.
    Signed(usize),
    Unsigned(usize),
    Float,
    Double,
    Text,
    Blob,
    Bit,
    Bignum,
    Uuid,
    Date,
    Time(Unit),
    TimeTz,
    Timestamp(Unit),
    TimestampTz(Unit),
    Interval,
}

impl Type {
    pub fn of(id: ffi::duckdb_type) -> Option<Type> {
        Some(match id {
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => Type::Boolean,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT => Type::Signed(1),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT => Type::Signed(2),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER => Type::Signed(4),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT => Type::Signed(8),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT => Type::Signed(16),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT => Type::Unsigned(1),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT => Type::Unsigned(2),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER => Type::Unsigned(4),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT => Type::Unsigned(8),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT => Type::Unsigned(16),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_FLOAT => Type::Float,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Type::Double,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => Type::Text,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB | ffi::DUCKDB_TYPE_DUCKDB_TYPE_GEOMETRY => Type::Blob,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIT => Type::Bit,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGNUM => Type::Bignum,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UUID => Type::Uuid,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE => Type::Date,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME => Type::Time(Unit::Micros),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME_NS => Type::Time(Unit::Nanos),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME_TZ => Type::TimeTz,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S => Type::Timestamp(Unit::Seconds),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_MS => Type::Timestamp(Unit::Millis),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP => Type::Timestamp(Unit::Micros),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS => Type::Timestamp(Unit::Nanos),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ => Type::TimestampTz(Unit::Micros),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ_NS => Type::TimestampTz(Unit::Nanos),
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => Type::Interval,
            _ => return None,
        })
    }

    /// In bytes, or `None` if it is stored as a string.
    pub fn width(self) -> Option<usize> {
        Some(match self {
            Type::Text | Type::Blob | Type::Bit | Type::Bignum => return None,
            Type::Signed(width) | Type::Unsigned(width) => width,
            Type::Boolean => 1,
            Type::Float | Type::Date => 4,
            Type::Uuid | Type::Interval => 16,
            Type::Double | Type::Time(_) | Type::TimeTz => 8,
            Type::Timestamp(_) | Type::TimestampTz(_) => 8,
        })
    }

    /// `bytes` must have the type's width.
    pub fn decode(self, bytes: &[u8], zone: &Zone) -> Result<Value> {
        Ok(match self {
            Type::Boolean => (unsigned(bytes) != 0).into(),
            Type::Signed(_) => signed(bytes).into(),
            Type::Unsigned(16) => BigInt::from(unsigned(bytes)).into(),
            Type::Unsigned(_) => unsigned(bytes).cast_signed().into(),
            Type::Float => f64::from(f32::from_bits(unsigned(bytes) as u32)).into(),
            Type::Double => f64::from_bits(unsigned(bytes) as u64).into(),
            Type::Text => String::from_utf8_lossy(bytes).into(),
            Type::Blob => bytes_repr(bytes).into(),
            Type::Bit => bits(bytes).ok_or_else(malformed)?.into(),
            Type::Bignum => bignum(bytes).ok_or_else(malformed)?.to_string().into(),
            // Stored with its top bit flipped, so that it sorts as its text does.
            Type::Uuid => uuid::Uuid::from_u128(unsigned(bytes) ^ (1 << 127)).to_string().into(),
            Type::Date => match Instant::of(bytes, NANOSECONDS_PER_DAY) {
                Instant::Within(civil) | Instant::Infinite(civil) => Value::date(civil.date()),
                Instant::Beyond { date, .. } => date.into(),
            },
            Type::Time(unit) => {
                time_of_day(signed(bytes) * unit as i128).map_or("24:00:00".into(), Value::time)
            }
            Type::TimeTz => time_with_offset(unsigned(bytes)).ok_or_else(malformed)?,
            Type::Timestamp(unit) => match Instant::of(bytes, unit as i128) {
                Instant::Within(civil) | Instant::Infinite(civil) => Value::naive_datetime(civil),
                Instant::Beyond { date, time } => format!("{date} {time}").into(),
            },
            Type::TimestampTz(unit) => match Instant::of(bytes, unit as i128) {
                Instant::Within(utc) => {
                    Value::zoned_datetime_after(utc.duration_since(EPOCH), zone)
                }
                Instant::Infinite(civil) => Value::naive_datetime(civil),
                Instant::Beyond { date, time } => format!("{date} {time}+00").into(),
            },
            Type::Interval => {
                let days = signed(&bytes[..4]) * 30 + signed(&bytes[4..8]);
                let nanoseconds = days * NANOSECONDS_PER_DAY + signed(&bytes[8..]) * 1_000;
                Value::timedelta(SignedDuration::from_nanos_i128(nanoseconds))
            }
        })
    }
}

pub fn malformed() -> Diagnostic {
    Diagnostic::error("it holds a value that pintail cannot decode")
}

/// Of up to 16 bytes, the lowest first.
fn unsigned(bytes: &[u8]) -> u128 {
    let mut all = [0; 16];
    all[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(all)
}

pub fn signed(bytes: &[u8]) -> i128 {
    let unused = 128 - 8 * bytes.len();
    (unsigned(bytes) << unused).cast_signed() >> unused
}

/// Python's `b'...'`, which is the text that dbt makes of bytes.
fn bytes_repr(bytes: &[u8]) -> String {
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { '"' } else { '\'' };
    let mut text = format!("b{quote}");
    for byte in bytes {
        match char::from(*byte) {
            other @ ('\'' | '"') if other != quote => text.push(other),
            _ => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text.push(quote);
    text
}

/// The first byte says how many of the bits after it are padding.
fn bits(bytes: &[u8]) -> Option<String> {
    let (padding, bytes) = bytes.split_first()?;
    let digits: String = bytes.iter().map(|byte| format!("{byte:08b}")).collect();
    digits.get(usize::from(*padding)..).map(String::from)
}

/// Three bytes of sign and length, and then its size. A negative one has every bit inverted.
fn bignum(bytes: &[u8]) -> Option<BigInt> {
    let ([first, _, _], size) = bytes.split_first_chunk()?;
    let (sign, mask) = if first & 0x80 == 0 { (Sign::Minus, 0xff) } else { (Sign::Plus, 0) };
    let size: Vec<u8> = size.iter().map(|byte| byte ^ mask).collect();
    Some(BigInt::from_biguint(sign, BigUint::from_bytes_be(&size)))
}

/// `None` for DuckDB's 24:00:00, which Python lacks.
fn time_of_day(nanoseconds: i128) -> Option<Time> {
    Time::midnight().checked_add(SignedDuration::from_nanos_i128(nanoseconds)).ok()
}

/// Microseconds, above 24 bits that count seconds down from the greatest offset.
fn time_with_offset(packed: u128) -> Option<Value> {
    const GREATEST_OFFSET: i32 = 16 * 3600 - 1;
    let offset = Offset::from_seconds(GREATEST_OFFSET - (packed & 0xff_ffff) as i32).ok()?;
    Some(match time_of_day((packed >> 24).cast_signed() * 1_000) {
        Some(time) => Value::offset_time(time, offset),
        None => format!("24:00:00{offset}").into(),
    })
}

enum Instant {
    Within(DateTime),
    /// With the end of Python's calendar that stands for it.
    Infinite(DateTime),
    /// Outside the years 1 to 9999. Python gets DuckDB's text for it.
    Beyond {
        date: String,
        time: Time,
    },
}

impl Instant {
    fn of(bytes: &[u8], nanoseconds_each: i128) -> Instant {
        const FOUR_CENTURIES: i128 = 146_097 * NANOSECONDS_PER_DAY;
        let ticks = signed(bytes);
        if ticks.abs() == (1 << (8 * bytes.len() - 1)) - 1 {
            return Instant::Infinite(if ticks < 0 { EARLIEST } else { DateTime::MAX });
        }
        // The calendar repeats itself every 400 years.
        let nanoseconds = ticks * nanoseconds_each;
        let in_cycle = SignedDuration::from_nanos_i128(nanoseconds.rem_euclid(FOUR_CENTURIES));
        let civil = EPOCH.saturating_add(in_cycle);
        let year = i128::from(civil.year()) + nanoseconds.div_euclid(FOUR_CENTURIES) * 400;
        let day = civil.strftime("%m-%d");
        let date = match year {
            ..1 => format!("{:04}-{day} (BC)", 1 - year),
            10_000.. => format!("{year}-{day}"),
            _ => {
                let elapsed = SignedDuration::from_nanos_i128(nanoseconds);
                return Instant::Within(EPOCH.saturating_add(elapsed));
            }
        };
        Instant::Beyond { date, time: civil.time() }
    }
}

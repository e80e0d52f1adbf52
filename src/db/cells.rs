//! Reads DuckDB's column vectors as the values that its Python client would give.

use std::cell::LazyCell;

use duckdb::ffi::{self, duckdb_logical_type, duckdb_type, duckdb_vector};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::raw::owned_text;
use crate::jinja::Value;

/// The name of the connection's time zone, which is asked for only if a value needs it.
pub(super) type Zone<'z> = LazyCell<String, &'z dyn Fn() -> String>;

/// # Safety
/// `result` is a successful result with `width` columns, of which no chunk has been fetched.
pub(super) unsafe fn read_all(
    result: ffi::duckdb_result,
    width: usize,
    zone: &Zone,
) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    unsafe {
        loop {
            let mut chunk = ffi::duckdb_fetch_chunk(result);
            if chunk.is_null() {
                return rows;
            }
            let columns: Vec<Vector> = (0..width)
                .map(|at| Vector::new(ffi::duckdb_data_chunk_get_vector(chunk, at as u64), zone))
                .collect();
            let length = ffi::duckdb_data_chunk_get_size(chunk) as usize;
            rows.extend(
                (0..length).map(|row| columns.iter().map(|column| column.value(row)).collect()),
            );
            drop(columns);
            ffi::duckdb_destroy_data_chunk(&mut chunk);
        }
    }
}

/// Every method needs the vector's chunk to be alive, and `row` to lie within the vector.
struct Vector<'v, 'z> {
    handle: duckdb_vector,
    logical_type: duckdb_logical_type,
    zone: &'v Zone<'z>,
}

impl Drop for Vector<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: the type is our own copy.
        unsafe { ffi::duckdb_destroy_logical_type(&mut self.logical_type) }
    }
}

impl<'v, 'z> Vector<'v, 'z> {
    unsafe fn new(handle: duckdb_vector, zone: &'v Zone<'z>) -> Self {
        Self { handle, zone, logical_type: unsafe { ffi::duckdb_vector_get_column_type(handle) } }
    }

    /// `T` must be how this vector stores its values.
    unsafe fn at<T>(&self, row: usize) -> T {
        unsafe { ffi::duckdb_vector_get_data(self.handle).cast::<T>().add(row).read_unaligned() }
    }

    unsafe fn integer(&self, storage: duckdb_type, row: usize) -> Option<i128> {
        unsafe {
            Some(match storage {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT => self.at::<i8>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT => self.at::<i16>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER => self.at::<i32>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT => self.at::<i64>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT => self.at::<u8>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT => self.at::<u16>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER => self.at::<u32>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT => self.at::<u64>(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT => {
                    let halves = self.at::<ffi::duckdb_hugeint>(row);
                    i128::from(halves.upper) << 64 | i128::from(halves.lower)
                }
                _ => return None,
            })
        }
    }

    unsafe fn text(&self, row: usize) -> Value {
        unsafe {
            let mut text = self.at::<ffi::duckdb_string_t>(row);
            let length = ffi::duckdb_string_t_length(text) as usize;
            let bytes = std::slice::from_raw_parts(
                ffi::duckdb_string_t_data(&mut text).cast::<u8>(),
                length,
            );
            Value::from(&*String::from_utf8_lossy(bytes))
        }
    }

    unsafe fn children(&self, row: usize) -> Vec<Value> {
        unsafe {
            let entry = self.at::<ffi::duckdb_list_entry>(row);
            let child = Vector::new(ffi::duckdb_list_vector_get_child(self.handle), self.zone);
            (entry.offset..entry.offset + entry.length).map(|at| child.value(at as usize)).collect()
        }
    }

    unsafe fn fields(&self, row: usize) -> Vec<(String, Value)> {
        unsafe {
            let field = |at| {
                let name = owned_text(ffi::duckdb_struct_type_child_name(self.logical_type, at));
                (
                    name,
                    Vector::new(ffi::duckdb_struct_vector_get_child(self.handle, at), self.zone)
                        .value(row),
                )
            };
            (0..ffi::duckdb_struct_type_child_count(self.logical_type)).map(field).collect()
        }
    }

    unsafe fn value(&self, row: usize) -> Value {
        unsafe {
            if !ffi::duckdb_validity_row_is_valid(
                ffi::duckdb_vector_get_validity(self.handle),
                row as u64,
            ) {
                return Value::None;
            }
            let logical = self.logical_type;
            let kind = ffi::duckdb_get_type_id(logical);
            let ticks = |nanoseconds_each: i128| {
                since_epoch(i128::from(self.at::<i64>(row)) * nanoseconds_each)
            };
            let naive = |nanoseconds_each| Value::naive_datetime(civil(ticks(nanoseconds_each)));
            let zoned =
                |nanoseconds_each| Value::zoned_datetime_after(ticks(nanoseconds_each), self.zone);
            let huge =
                || self.integer(ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT, row).unwrap_or_default();
            match kind {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => (self.at::<u8>(row) != 0).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_FLOAT => Value::Float(self.at::<f32>(row).into()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Value::Float(self.at(row)),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR | ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB => {
                    self.text(row)
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT => {
                    Value::decimal(&huge().cast_unsigned().to_string())
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => {
                    let digits = self
                        .integer(ffi::duckdb_decimal_internal_type(logical), row)
                        .unwrap_or_default();
                    decimal(digits, ffi::duckdb_decimal_scale(logical).into())
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE => {
                    let midnight =
                        since_epoch(i128::from(self.at::<i32>(row)) * 86_400_000_000_000);
                    Value::date(civil(midnight).date())
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME => Value::time(civil(ticks(1_000)).time()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME_NS => Value::time(civil(ticks(1)).time()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S => naive(1_000_000_000),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_MS => naive(1_000_000),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP => naive(1_000),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS => naive(1),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ => zoned(1_000),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ_NS => zoned(1),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => {
                    let interval = self.at::<ffi::duckdb_interval>(row);
                    let days = i64::from(interval.months) * 30 + i64::from(interval.days);
                    Value::timedelta(
                        SignedDuration::from_hours(days * 24)
                            + SignedDuration::from_micros(interval.micros),
                    )
                }
                // Stored with its top bit flipped, so that it sorts as its text does.
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UUID => {
                    uuid::Uuid::from_u128(huge().cast_unsigned() ^ (1 << 127)).to_string().into()
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ENUM => {
                    let index = self
                        .integer(ffi::duckdb_enum_internal_type(logical), row)
                        .unwrap_or_default();
                    owned_text(ffi::duckdb_enum_dictionary_value(logical, index as u64)).into()
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST => self.children(row).into(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => {
                    let size = ffi::duckdb_array_type_array_size(logical) as usize;
                    let child =
                        Vector::new(ffi::duckdb_array_vector_get_child(self.handle), self.zone);
                    (row * size..(row + 1) * size).map(|at| child.value(at)).collect()
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT => match self.fields(row) {
                    unnamed if unnamed.iter().all(|(name, _)| name.is_empty()) => {
                        unnamed.into_iter().map(|(_, value)| value).collect()
                    }
                    fields => Value::dict(fields),
                },
                // Stored as a struct, whose first field says which of the others holds the value.
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_UNION => {
                    let field = |at| {
                        Vector::new(ffi::duckdb_struct_vector_get_child(self.handle, at), self.zone)
                    };
                    field(u64::from(field(0).at::<u8>(row)) + 1).value(row)
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP => {
                    Value::dict(self.children(row).iter().map(|pair| {
                        (
                            pair.attr("key").unwrap_or_default(),
                            pair.attr("value").unwrap_or_default(),
                        )
                    }))
                }
                _ => self
                    .integer(kind, row)
                    .map_or_else(|| "<cast this column to VARCHAR to read it>".into(), Value::from),
            }
        }
    }
}

fn since_epoch(nanoseconds: i128) -> SignedDuration {
    SignedDuration::try_from_nanos_i128(nanoseconds).unwrap_or(SignedDuration::MAX)
}

/// DuckDB's infinities, and dates beyond the year 9999, become the furthest that can be told.
fn civil(since_epoch: SignedDuration) -> DateTime {
    DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(since_epoch)
}

fn decimal(digits: i128, scale: usize) -> Value {
    let padded = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    Value::decimal(&format!(
        "{}{whole}{}{fraction}",
        if digits < 0 { "-" } else { "" },
        if scale > 0 { "." } else { "" }
    ))
}

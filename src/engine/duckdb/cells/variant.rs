//! Decodes a `VARIANT`, for which DuckDB's C API has no reader.

use super::Zone;
use super::scalar::{Type, Unit, malformed, signed};
use crate::diagnostic::Result;
use crate::jinja::Value;
use crate::jinja::limits::MAX_VALUE_DEPTH;

/// One row's value, as a tree laid out in tables.
pub struct Variant<'v> {
    pub keys: Vec<Value>,
    /// The members of objects and arrays: an index into `keys`, for an object's, and one into `values`.
    pub children: Vec<(Option<u32>, u32)>,
    /// A type's tag and an offset into `data`. The first is the root.
    pub values: Vec<(u8, u32)>,
    pub data: &'v [u8],
}

#[derive(Clone, Copy)]
enum Tag {
    Null,
    Boolean(bool),
    Decimal,
    Object,
    Array,
    Scalar(Type),
}

/// In the order of DuckDB's `VariantLogicalType`.
const TAGS: [Tag; 35] = [
    Tag::Null,
    Tag::Boolean(true),
    Tag::Boolean(false),
    Tag::Scalar(Type::Signed(1)),
    Tag::Scalar(Type::Signed(2)),
    Tag::Scalar(Type::Signed(4)),
    Tag::Scalar(Type::Signed(8)),
    Tag::Scalar(Type::Signed(16)),
    Tag::Scalar(Type::Unsigned(1)),
    Tag::Scalar(Type::Unsigned(2)),
    Tag::Scalar(Type::Unsigned(4)),
    Tag::Scalar(Type::Unsigned(8)),
    Tag::Scalar(Type::Unsigned(16)),
    Tag::Scalar(Type::Float),
    Tag::Scalar(Type::Double),
    Tag::Decimal,
    Tag::Scalar(Type::Text),
    Tag::Scalar(Type::Blob),
    Tag::Scalar(Type::Uuid),
    Tag::Scalar(Type::Date),
    Tag::Scalar(Type::Time(Unit::Micros)),
    Tag::Scalar(Type::Time(Unit::Nanos)),
    Tag::Scalar(Type::Timestamp(Unit::Seconds)),
    Tag::Scalar(Type::Timestamp(Unit::Millis)),
    Tag::Scalar(Type::Timestamp(Unit::Micros)),
    Tag::Scalar(Type::Timestamp(Unit::Nanos)),
    Tag::Scalar(Type::TimeTz),
    Tag::Scalar(Type::TimestampTz(Unit::Micros)),
    Tag::Scalar(Type::Interval),
    Tag::Object,
    Tag::Array,
    Tag::Scalar(Type::Bignum),
    Tag::Scalar(Type::Bit),
    Tag::Scalar(Type::Blob),
    Tag::Scalar(Type::TimestampTz(Unit::Nanos)),
];

impl Variant<'_> {
    pub fn decode(&self, zone: &Zone) -> Result<Value> {
        self.value(0, 0, zone).ok_or_else(malformed)
    }

    fn value(&self, index: u32, depth: usize, zone: &Zone) -> Option<Value> {
        if depth > MAX_VALUE_DEPTH {
            return None;
        }
        let (tag, offset) = *self.values.get(index as usize)?;
        let data = &mut self.data.get(offset as usize..)?;
        let inner = |index: &u32| self.value(*index, depth + 1, zone);
        match *TAGS.get(usize::from(tag))? {
            Tag::Null => Some(Value::None),
            Tag::Boolean(yes) => Some(yes.into()),
            Tag::Decimal => {
                let (precision, scale) = (take_varint(data)?, take_varint(data)?);
                let width = match precision {
                    ..5 => 2,
                    5..10 => 4,
                    10..19 => 8,
                    _ => 16,
                };
                Some(Value::scaled_decimal(signed(data.get(..width)?), scale.try_into().ok()?))
            }
            Tag::Array => self.members(data)?.iter().map(|(_, index)| inner(index)).collect(),
            Tag::Object => {
                let entry = |(key, index): &(Option<u32>, u32)| {
                    Some((self.keys.get((*key)? as usize)?.clone(), inner(index)?))
                };
                self.members(data)?.iter().map(entry).collect::<Option<_>>().map(Value::Dict)
            }
            Tag::Scalar(stored) => {
                let length = stored.width().or_else(|| take_varint(data))?;
                stored.decode(data.get(..length)?, zone).ok()
            }
        }
    }

    /// A container's data is a count, and unless that is zero the index of its first child.
    fn members(&self, data: &mut &[u8]) -> Option<&[(Option<u32>, u32)]> {
        let count = take_varint(data)?;
        let first = if count == 0 { 0 } else { take_varint(data)? };
        self.children.get(first..)?.get(..count)
    }
}

/// Seven bits to a byte, the lowest first. The top bit says that more follow.
fn take_varint(data: &mut &[u8]) -> Option<usize> {
    let length = data.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let bytes = data.split_off(..length)?;
    Some(bytes.iter().rfold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

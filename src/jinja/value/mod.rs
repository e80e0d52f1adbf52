//! The values that templates work with. They are shared and mutable, as Python's are.

mod compare;
mod containers;
mod convert;
mod decimal;
mod named_tuple;
mod object;
mod print;
pub(super) mod walk;

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use num_bigint::BigInt;

pub use compare::{Keys, Order, sort_by_key};
pub(super) use containers::Shared;
pub use containers::{Dict, List};
pub(super) use decimal::{Decimal, Rounding, divide_to_even};
pub(super) use named_tuple::NamedTuple;
pub use object::Object;
pub(super) use print::float_repr;

use super::python::iter::{Generator, Iter};
use super::python::numbers;
use super::{Args, Interpreter, limits};
use crate::diagnostic::{Diagnostic, Result};

pub type NativeFn = fn(&mut Interpreter, Args) -> Result<Value>;

#[derive(Clone, Default)]
pub enum Value {
    /// Carries the name that was not found.
    Undefined(Arc<str>),
    #[default]
    None,
    Bool(bool),
    Int(i128),
    /// Only an integer that `Int` cannot hold.
    BigInt(Arc<BigInt>),
    Float(f64),
    Decimal(Arc<Decimal>),
    Str(Arc<str>),
    /// A string that is marked as HTML.
    Markup(Arc<str>),
    List(List),
    Tuple(Arc<[Value]>),
    Dict(Dict),
    Function(NativeFn),
    Object(Arc<dyn Object>),
}

impl Value {
    pub fn undefined(name: &str) -> Value {
        Value::Undefined(name.into())
    }

    pub fn object(object: impl Object) -> Value {
        Value::Object(Arc::new(object))
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
        let items: Arc<[Value]> = items.into_iter().collect();
        walk::keep_if_too_deep_to_drop(&items);
        Value::Tuple(items)
    }

    pub fn dict<K: Into<Value>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::Dict(pairs.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// Python's `Decimal`. Text that is no number stays text.
    pub fn decimal(text: &str) -> Value {
        Decimal::parse(text).map_or_else(|| text.into(), Value::from)
    }

    /// `digits / 10 ** scale`, with that many places.
    pub fn scaled_decimal(digits: i128, scale: u8) -> Value {
        Decimal::new(digits.into(), -i64::from(scale)).into()
    }

    pub fn is_true(&self) -> bool {
        match self {
            Value::Undefined(_) | Value::None => false,
            Value::Bool(yes) => *yes,
            Value::Int(number) => *number != 0,
            Value::Float(number) => *number != 0.0,
            Value::Decimal(number) => !number.is_zero(),
            Value::Str(text) | Value::Markup(text) => !text.is_empty(),
            Value::List(list) => !list.is_empty(),
            Value::Tuple(items) => !items.is_empty(),
            Value::Dict(dict) => !dict.is_empty(),
            Value::BigInt(_) | Value::Function(_) => true,
            Value::Object(object) => object.is_true(),
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Value::None)
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Value::Undefined(_))
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Value::None | Value::Undefined(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Decimal(_)
        )
    }

    pub(super) fn is_generator(&self) -> bool {
        self.downcast::<Generator>().is_some()
    }

    pub fn is_mapping(&self) -> bool {
        match self {
            Value::Object(object) => object.is_mapping(),
            other => matches!(other, Value::Dict(_)),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::Str(text) | Value::Markup(text) => Some(text),
            _ => None,
        }
    }

    /// An integer of up to 128 bits. Booleans count, as in Python.
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Value::Int(number) => Some(*number),
            Value::Bool(yes) => Some(i128::from(*yes)),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_int()?.try_into().ok()
    }

    /// The float nearest to any kind of number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Float(number) => Some(*number),
            Value::Decimal(number) => Some(number.to_f64()),
            Value::BigInt(number) => number.to_string().parse().ok(),
            other => other.as_int().map(|number| number as f64),
        }
    }

    /// An integer of any size.
    pub(super) fn as_bigint(&self) -> Option<BigInt> {
        match self {
            Value::BigInt(number) => Some((**number).clone()),
            other => other.as_int().map(BigInt::from),
        }
    }

    /// A decimal or an integer.
    pub(super) fn as_decimal(&self) -> Option<Cow<'_, Decimal>> {
        match self {
            Value::Decimal(number) => Some(Cow::Borrowed(number)),
            other => Some(Cow::Owned(Decimal::new(other.as_bigint()?, 0))),
        }
    }

    /// Any kind of number, with nothing rounded.
    pub(super) fn as_exact(&self) -> Option<Cow<'_, Decimal>> {
        match self {
            Value::Float(number) => Some(Cow::Owned(Decimal::of_float(*number))),
            other => other.as_decimal(),
        }
    }

    /// A named tuple as a plain one, and markup as a plain string.
    pub(super) fn as_base_type(&self) -> Option<Value> {
        match self {
            Value::Markup(text) => Some(Value::Str(text.clone())),
            other => other.downcast().map(NamedTuple::plain),
        }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        match self {
            Value::Dict(dict) => Some(dict),
            _ => None,
        }
    }

    pub fn downcast<T: Object>(&self) -> Option<&T> {
        match self {
            Value::Object(object) => (&**object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// Python's `str()`, without a copy when it is a string already.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut text = String::new();
            self.write_str(&mut text);
            Cow::Owned(text)
        })
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Undefined(_) => "Undefined",
            Value::None => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) | Value::BigInt(_) => "int",
            Value::Float(_) => "float",
            Value::Decimal(_) => "Decimal",
            Value::Str(_) | Value::Markup(_) => "str",
            Value::List(_) => "list",
            Value::Tuple(_) => "tuple",
            Value::Dict(_) => "dict",
            Value::Function(_) => "function",
            Value::Object(object) => object.type_name(),
        }
    }

    /// The attribute of this name, or else the item. Methods are not found.
    pub fn attr(&self, name: &str) -> Option<Value> {
        match self {
            Value::Dict(dict) => dict.get(name),
            Value::Object(object) => object.attr(name).or_else(|| object.item(&name.into())),
            number if number.is_number() => numbers::attribute(number, name),
            _ => None,
        }
    }

    /// What `for` would yield. It uses up a generator.
    pub fn items(&self) -> Result<Vec<Value>> {
        let items = match self {
            Value::Undefined(_) => Some(Vec::new()),
            Value::Str(text) | Value::Markup(text) => {
                limits::check_items(text.chars().count())?;
                Some(text.chars().map(Value::from).collect())
            }
            Value::List(list) => Some(list.to_vec()),
            Value::Tuple(items) => Some(items.to_vec()),
            Value::Dict(dict) => Some(dict.keys()),
            Value::Object(_) if self.is_generator() => {
                return Iter::over(self)?.rest(&mut Interpreter::auxiliary());
            }
            Value::Object(object) => object.items(),
            _ => None,
        };
        items.ok_or_else(|| self.is_not("a list or something else to loop over"))
    }

    /// The keys and values of a dict, or of an object that is a mapping.
    pub fn entries(&self) -> Option<Vec<(Value, Value)>> {
        match self {
            Value::Dict(dict) => Some(dict.entries()),
            Value::Object(object) if object.is_mapping() => {
                let keys = object.items().unwrap_or_default().into_iter();
                Some(keys.filter_map(|key| object.item(&key).map(|value| (key, value))).collect())
            }
            _ => None,
        }
    }

    /// Python's `len()`.
    pub fn length(&self) -> Option<usize> {
        match self {
            Value::Undefined(_) => Some(0),
            Value::Str(text) | Value::Markup(text) => Some(text.chars().count()),
            Value::List(list) => Some(list.len()),
            Value::Tuple(items) => Some(items.len()),
            Value::Dict(dict) => Some(dict.len()),
            Value::Object(object) => object.len(),
            _ => None,
        }
    }

    /// The error for finding this value where `wanted`, such as "a string", was needed.
    pub(super) fn is_not(&self, wanted: &str) -> Diagnostic {
        Diagnostic::error(match self {
            Value::Undefined(name) => format!("`{name}` is not defined"),
            other => format!("expected {wanted}, but got {}", other.described()),
        })
    }

    /// Its kind, for use in a sentence.
    pub(super) fn described(&self) -> String {
        match self {
            Value::None => "None".to_owned(),
            Value::Str(_) | Value::Markup(_) => "a string".to_owned(),
            Value::Int(_) | Value::BigInt(_) => "an integer".to_owned(),
            other
                if other.type_name().starts_with(['a', 'e', 'i', 'o', 'A', 'E', 'I', 'O', 'U']) =>
            {
                format!("an {}", other.type_name())
            }
            other => format!("a {}", other.type_name()),
        }
    }

    pub fn need_str(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.is_not("a string"))
    }

    /// An integer that does not fit is clamped, which suits counts and positions.
    pub(super) fn need_int(&self) -> Result<i64> {
        if let Value::BigInt(number) = self {
            return Ok(if **number < BigInt::ZERO { -i64::MAX } else { i64::MAX });
        }
        let number = self.as_int().ok_or_else(|| self.is_not("an integer"))?;
        Ok(number.clamp(-i128::from(i64::MAX), i64::MAX.into()) as i64)
    }

    pub(super) fn need_float(&self) -> Result<f64> {
        let number = self.as_f64().ok_or_else(|| self.is_not("a number"))?;
        if number.is_infinite() && matches!(self, Value::BigInt(_)) {
            return Err(Diagnostic::error("this integer is too large for a float"));
        }
        Ok(number)
    }

    /// A count or a width, where anything negative means zero.
    pub(super) fn need_size(&self) -> Result<usize> {
        Ok(self.need_int()?.max(0) as usize)
    }

    pub(super) fn int_or(&self, default: i64) -> Result<i64> {
        if self.is_none() { Ok(default) } else { self.need_int() }
    }

    pub(super) fn size_or(&self, default: usize) -> Result<usize> {
        if self.is_none() { Ok(default) } else { self.need_size() }
    }

    pub(super) fn str_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        if self.is_none() { Ok(default) } else { self.need_str() }
    }
}

//! Python's equality, ordering and hashing.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Value, walk};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::set;

/// Tuples inside a key are hashed only this far down, which bounds the work.
const HASHED_DEPTH: usize = 2;

impl Value {
    /// What tells one container or object from another that is equal to it.
    pub(in crate::jinja) fn address(&self) -> Option<usize> {
        match self {
            Value::List(list) => Some(list.address()),
            Value::Dict(dict) => Some(dict.address()),
            Value::Tuple(items) => Some(Arc::as_ptr(items).addr()),
            Value::Object(object) => Some(Arc::as_ptr(object).addr()),
            _ => None,
        }
    }

    /// `==`, which fails on values that have no end.
    pub(in crate::jinja) fn equals(&self, other: &Value) -> Result<bool> {
        use Value::{Dict, Function, List, Markup, None, Object, Str, Tuple, Undefined};
        Ok(match (self, other) {
            (Str(a) | Markup(a), Str(b) | Markup(b)) => a == b,
            (None, None) | (Undefined(_), Undefined(_)) => true,
            (Function(a), Function(b)) => std::ptr::fn_addr_eq(*a, *b),
            (a, b) if a.is_number() && b.is_number() => {
                compare_numbers(a, b) == Some(Ordering::Equal)
            }
            (a, b) if a.address().is_some() && a.address() == b.address() => true,
            (List(_), List(_)) | (Tuple(_), Tuple(_)) | (Dict(_), Dict(_)) => {
                self.length() == other.length()
                    && walk::inside(self, || self.has_contents_of(other))
                        .ok_or_else(walk::endless)??
            }
            (Object(a), Object(b)) => walk::inside(self, || a.equals(other) || b.equals(self))
                .ok_or_else(walk::endless)?,
            (Object(object), plain) | (plain, Object(object)) => object.equals(plain),
            _ => false,
        })
    }

    fn has_contents_of(&self, other: &Value) -> Result<bool> {
        let (Value::Dict(ours), Value::Dict(theirs)) = (self, other) else {
            return Ok(first_difference(self, other)?.is_none());
        };
        for (key, value) in ours.entries() {
            if !theirs.lookup(&key).map_or(Ok(false), |found| value.equals(&found))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The order of two values, or `None` if neither comes first, as with NaN. Values of unlike kinds have no order.
    pub fn compare(&self, other: &Value) -> Result<Option<Ordering>> {
        let order = match (self, other) {
            (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
            (a, b) if a.is_number() && b.is_number() => return Ok(compare_numbers(a, b)),
            (Value::List(_), Value::List(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                let by_items = || match first_difference(self, other)? {
                    Some((a, b)) => a.compare(&b),
                    None => Ok(Some(self.length().cmp(&other.length()))),
                };
                return walk::inside(self, by_items).ok_or_else(walk::endless)?;
            }
            (missing @ Value::Undefined(_), _) | (_, missing @ Value::Undefined(_)) => {
                return Err(missing.is_not("a value"));
            }
            _ if let Some(base) = self.as_base_type() => return base.compare(other),
            _ if let Some(base) = other.as_base_type() => return self.compare(&base),
            (Value::Object(ours), _) if set::is_set_like(self) && set::is_set_like(other) => {
                return Ok(set::compare(&**ours, other));
            }
            (Value::Object(object), _) => object.compare(other),
            (_, Value::Object(object)) => object.compare(self).map(Ordering::reverse),
            _ => None,
        };
        if order.is_none() {
            bail!("cannot compare {} with {}", self.described(), other.described());
        }
        Ok(order)
    }

    pub(super) fn is_hashable(&self) -> bool {
        match self {
            Value::List(_) | Value::Dict(_) => false,
            Value::Tuple(items) => {
                walk::inside(self, || items.iter().all(Value::is_hashable)).unwrap_or(false)
            }
            Value::Object(object) => object.is_hashable(),
            _ => true,
        }
    }

    fn hash_to_depth<H: Hasher>(&self, depth: usize, state: &mut H) {
        match self {
            Value::Str(text) => text.hash(state),
            Value::Tuple(items) if depth > 0 => {
                items.iter().for_each(|item| item.hash_to_depth(depth - 1, state))
            }
            _ if let Some(base) = self.as_base_type() => base.hash_to_depth(depth, state),
            Value::Object(object) => object.hash_code().hash(state),
            // Adding zero makes -0.0 into 0.0, and going through a float gives 1 and 1.0 one hash.
            other => other.as_f64().map(|number| (number + 0.0).to_bits()).hash(state),
        }
    }
}

fn first_difference(a: &Value, b: &Value) -> Result<Option<(Value, Value)>> {
    for (a, b) in a.items()?.into_iter().zip(b.items()?) {
        if !a.equals(&b)? {
            return Ok(Some((a, b)));
        }
    }
    Ok(None)
}

/// Exactly: `2 ** 53 + 1` is not the float nearest to it, and `Decimal('0.1')` is not 0.1.
fn compare_numbers(a: &Value, b: &Value) -> Option<Ordering> {
    if let (Some(a), Some(b)) = (a.as_int(), b.as_int()) {
        return Some(a.cmp(&b));
    }
    let as_same_float = |number: &Value| match number {
        Value::Float(float) => Some(*float),
        other => i32::try_from(other.as_int()?).ok().map(f64::from),
    };
    match (as_same_float(a), as_same_float(b)) {
        (Some(a), Some(b)) => a.partial_cmp(&b),
        _ => a.as_exact()?.compare(&*b.as_exact()?),
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.equals(other).unwrap_or(false)
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash_to_depth(HASHED_DEPTH, state);
    }
}

#[derive(Clone, Copy)]
pub enum Order {
    Ascending,
    Descending,
}

impl Order {
    /// For Python's `reverse` argument.
    pub fn descending_if(reverse: bool) -> Order {
        if reverse { Order::Descending } else { Order::Ascending }
    }
}

/// The order in which a dict's keys are written as JSON or YAML.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    AsGiven,
    Sorted,
}

impl Keys {
    /// For Python's `sort_keys` argument.
    pub fn sorted_if(sort_keys: bool) -> Keys {
        if sort_keys { Keys::Sorted } else { Keys::AsGiven }
    }
}

/// A stable sort. The standard one may panic when keys have no total order, which templates can arrange.
pub fn sort_by_key<T>(
    items: Vec<T>,
    order: Order,
    mut key: impl FnMut(&T) -> Result<Value>,
) -> Result<Vec<T>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?;
    let earlier = match order {
        Order::Ascending => Ordering::Less,
        Order::Descending => Ordering::Greater,
    };
    Ok(merge_sort(keyed, earlier)?.into_iter().map(|(_, item)| item).collect())
}

fn merge_sort<T>(mut items: Vec<(Value, T)>, earlier: Ordering) -> Result<Vec<(Value, T)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut right = merge_sort(items.split_off(items.len() / 2), earlier)?.into_iter().peekable();
    let mut left = merge_sort(items, earlier)?.into_iter().peekable();
    while let (Some((a, _)), Some((b, _))) = (left.peek(), right.peek()) {
        let next = if b.compare(a)? == Some(earlier) { right.next() } else { left.next() };
        merged.extend(next);
    }
    merged.extend(left.chain(right));
    Ok(merged)
}

//! `a.name`, `a[key]` and `a[start:stop:step]`.

use super::bytes::Bytes;
use super::view::Range;
use super::{markup, methods};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::Value;

/// Jinja's `a.name`: a method or attribute first, then an item.
pub fn attribute(owner: &Value, name: &str) -> Option<Value> {
    methods::bound(owner, name).or_else(|| owner.attr(name))
}

/// Jinja's `a[key]`: an item first, then a method or attribute.
pub fn item_or_undefined(owner: &Value, key: &Value) -> Value {
    let index = |length| position(key.as_i64()?, length);
    let item = match owner {
        Value::Dict(dict) => dict.lookup(key),
        Value::List(list) => index(list.len()).and_then(|index| list.get(index)),
        Value::Tuple(items) => index(items.len()).map(|index| items[index].clone()),
        Value::Str(text) | Value::Markup(text) => {
            let c = index(text.chars().count()).and_then(|index| text.chars().nth(index));
            c.map(|c| markup::like(owner, c.into()))
        }
        Value::Object(object) => object.item(key).or_else(|| object.attr(key.as_str()?)),
        other => key.as_str().and_then(|name| other.attr(name)),
    };
    item.or_else(|| methods::bound(owner, key.as_str()?)).unwrap_or_else(|| match key {
        Value::Str(name) | Value::Undefined(name) => Value::Undefined(name.clone()),
        other => Value::undefined(&format!("{}[{}]", owner.type_name(), other.repr())),
    })
}

/// Where an index points, counting from the end if it is negative.
pub fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index })
        .ok()
        .filter(|index| *index < length)
}

/// As [`position`], but an index beyond either end stops there.
pub fn clamped(index: i64, length: usize) -> usize {
    position(index, length).unwrap_or(if index < 0 { 0 } else { length })
}

pub fn slice(subject: &Value, bounds: &[Value; 3]) -> Result<Value> {
    Ok(match subject {
        Value::Str(text) | Value::Markup(text) => {
            let part: String = pick(&text.chars().collect::<Vec<_>>(), bounds)?.collect();
            markup::like(subject, part.into())
        }
        _ if let Some(range) = subject.downcast::<Range>() => {
            let [start, stop, step] = indices(subject.length().unwrap_or(0), bounds)?;
            range.sliced(start, stop, step)?
        }
        _ if let Some(Bytes(bytes)) = subject.downcast() => {
            Value::object(Bytes(pick(bytes, bounds)?.collect()))
        }
        Value::List(list) => pick(&list.to_vec(), bounds)?.collect(),
        Value::Tuple(_) | Value::Object(_) => Value::tuple(pick(&subject.items()?, bounds)?),
        other => return Err(other.is_not("a list or a string to slice")),
    })
}

/// A slice's start, stop and step in a sequence of this length.
fn indices(length: usize, [start, stop, step]: &[Value; 3]) -> Result<[i64; 3]> {
    let length = length as i64;
    let step = step.int_or(1)?;
    if step == 0 {
        bail!("the step of a slice cannot be zero");
    }
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let bound = |given: &Value, default| -> Result<i64> {
        if given.is_none() {
            return Ok(default);
        }
        let index = given.need_int()?;
        Ok(if index < 0 { index + length } else { index }.clamp(lowest, highest))
    };
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    Ok([bound(start, first)?, bound(stop, last)?, step])
}

fn pick<T: Clone>(items: &[T], bounds: &[Value; 3]) -> Result<impl Iterator<Item = T>> {
    let [start, stop, step] = indices(items.len(), bounds)?;
    let indices = std::iter::successors(Some(start), move |index| index.checked_add(step));
    Ok(indices
        .take_while(move |index| if step > 0 { *index < stop } else { *index > stop })
        .map(|index| items[index as usize].clone()))
}

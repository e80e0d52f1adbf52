//! What can be looped over but is not a list: a dict's views, generators and ranges.

use super::access::position;
use super::operators::Operator;
use super::set;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{List, Object, Value, limits};

const GENERATOR: &str = "generator";

/// Its items are worked out at once. Unlike Python's, a generator can be counted and used twice.
pub struct View {
    kind: &'static str,
    items: List,
}

impl View {
    pub fn of(kind: &'static str, items: Vec<Value>) -> Value {
        Value::object(View { kind, items: List::new(items) })
    }

    pub fn generator(items: impl IntoIterator<Item = Value>) -> Value {
        View::of(GENERATOR, items.into_iter().collect())
    }

    pub fn is_set_like(&self) -> bool {
        matches!(self.kind, "dict_keys" | "dict_items")
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        self.kind
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.items.to_vec())
    }

    fn len(&self) -> Option<usize> {
        Some(self.items.len())
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(self.items.position(needle).is_some())
    }

    /// Python cannot tell whether a generator is empty, so it is always true.
    fn is_true(&self) -> bool {
        self.kind == GENERATOR || !self.items.is_empty()
    }

    fn is_sequence(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        if self.kind == GENERATOR {
            format!("{:?}", self.items)
        } else {
            format!("{}({:?})", self.kind, self.items)
        }
    }

    fn equals(&self, other: &Value) -> bool {
        self.is_set_like() && set::has_same_members(&self.items.to_vec(), other)
    }

    fn is_hashable(&self) -> bool {
        !self.is_set_like()
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        (self.is_set_like() && operator == Operator::Subtract).then(|| set::difference(left, right))
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::List(self.items.clone()).to_json())
    }
}

pub struct Range {
    start: i64,
    stop: i64,
    step: i64,
    length: usize,
}

impl Range {
    pub fn between(start: i64, stop: i64, step: i64) -> Result<Value> {
        if step == 0 {
            bail!("the step of a range cannot be zero");
        }
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let length = (distance.max(0) as u128).div_ceil(step.unsigned_abs().into()) as usize;
        limits::check_items(length)?;
        Ok(Value::object(Range { start, stop, step, length }))
    }

    fn at(&self, index: usize) -> Value {
        Value::Int(i128::from(self.start) + i128::from(self.step) * index as i128)
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn item(&self, key: &Value) -> Option<Value> {
        position(key.as_i64()?, self.length).map(|index| self.at(index))
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some((0..self.length).map(|index| self.at(index)).collect())
    }

    fn len(&self) -> Option<usize> {
        Some(self.length)
    }

    fn repr(&self) -> String {
        let Range { start, stop, step, .. } = self;
        if *step == 1 {
            format!("range({start}, {stop})")
        } else {
            format!("range({start}, {stop}, {step})")
        }
    }

    fn equals(&self, other: &Value) -> bool {
        other.downcast::<Range>().is_some_and(|other| other.items() == self.items())
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::from(self.items()?).to_json())
    }
}

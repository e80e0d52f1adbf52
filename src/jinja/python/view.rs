//! What can be looped over many times but is not a list: a dict's views, and ranges.

use std::cmp::Ordering;

use super::access::position;
use super::operators::Operator;
use super::set;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Dict, Interpreter, Object, Value, limits};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Keys,
    Values,
    Items,
}

impl Part {
    pub fn of(self, key: &Value, value: &Value) -> Value {
        match self {
            Part::Keys => key.clone(),
            Part::Values => value.clone(),
            Part::Items => Value::tuple([key.clone(), value.clone()]),
        }
    }
}

/// It shows the dict as it is now, with whatever has changed since the view was made.
pub struct View {
    pub dict: Dict,
    pub part: Part,
}

impl View {
    /// A mapping that is no dict cannot change, so a copy of it serves.
    pub fn of(mapping: &Value, part: Part) -> Value {
        let copy = || mapping.entries().into_iter().flatten().collect();
        Value::object(View { dict: mapping.as_dict().cloned().unwrap_or_else(copy), part })
    }

    pub fn is_set_like(&self) -> bool {
        self.part != Part::Values
    }

    fn to_vec(&self) -> Vec<Value> {
        self.dict.read().iter().map(|(key, value)| self.part.of(key, value)).collect()
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        match self.part {
            Part::Keys => "dict_keys",
            Part::Values => "dict_values",
            Part::Items => "dict_items",
        }
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.to_vec())
    }

    fn len(&self) -> Option<usize> {
        Some(self.dict.len())
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(match self.part {
            Part::Keys => self.dict.lookup(needle).is_some(),
            _ => self.to_vec().contains(needle),
        })
    }

    fn attr(&self, name: &str) -> Option<Value> {
        (name == "mapping").then(|| self.dict.clone().into())
    }

    fn has_method(&self, name: &str) -> bool {
        name == "isdisjoint" && self.is_set_like()
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let [other] = args.exactly(name, ["other"])?;
        Ok(vm.items_of(&other)?.iter().all(|item| self.contains(item) == Some(false)).into())
    }

    fn is_sequence(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        format!("{}({:?})", self.type_name(), Value::from(self.to_vec()))
    }

    fn equals(&self, other: &Value) -> bool {
        self.is_set_like() && set::compare(self, other) == Some(Ordering::Equal)
    }

    fn is_hashable(&self) -> bool {
        !self.is_set_like()
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        (self.is_set_like() && operator == Operator::Subtract).then(|| set::difference(left, right))
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::from(self.to_vec()).to_json())
    }
}

#[derive(Clone, Copy)]
pub struct Range {
    start: i64,
    stop: i64,
    step: i64,
    length: usize,
}

impl Range {
    pub fn between(start: i128, stop: i128, step: i128) -> Result<Value> {
        let [Ok(start), Ok(stop), Ok(step)] = [start, stop, step].map(i64::try_from) else {
            bail!("the numbers of a range must fit in 64 bits");
        };
        if step == 0 {
            bail!("the step of a range cannot be zero");
        }
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let length = (distance.max(0) as u128).div_ceil(step.unsigned_abs().into()) as usize;
        limits::check_items(length)?;
        Ok(Value::object(Range { start, stop, step, length }))
    }

    fn at(&self, index: i64) -> i128 {
        i128::from(self.start) + i128::from(self.step) * i128::from(index)
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        (index < self.length).then(|| self.at(index as i64).into())
    }

    /// The part between two positions, which is a range too.
    pub fn sliced(&self, start: i64, stop: i64, step: i64) -> Result<Value> {
        Range::between(self.at(start), self.at(stop), i128::from(self.step) * i128::from(step))
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "start" => Some(self.start.into()),
            "stop" => Some(self.stop.into()),
            "step" => Some(self.step.into()),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.get(position(key.as_i64()?, self.length)?)
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some((0..self.length as i64).map(|index| self.at(index).into()).collect())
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

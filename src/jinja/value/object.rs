//! The hooks by which other modules give templates values of their own.

use std::any::Any;
use std::cmp::Ordering;

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Interpreter, Operator, Value};

/// Every method but the first has a default, so a type defines only what it supports.
#[allow(unused_variables, clippy::len_without_is_empty)]
pub trait Object: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    fn attr(&self, name: &str) -> Option<Value> {
        None
    }

    /// `a[key]`. Negative indices arrive as they are, and slices are cut from `items`.
    fn item(&self, key: &Value) -> Option<Value> {
        None
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        bail!("a value of type {} cannot be called", self.type_name())
    }

    /// Answers `is callable`. It has no bearing on `call`.
    fn is_callable(&self) -> bool {
        false
    }

    fn has_method(&self, name: &str) -> bool {
        false
    }

    /// Called only for a name that `has_method` claims.
    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        bail!("a value of type {} has no method `{name}`", self.type_name())
    }

    /// What `for` yields: for a mapping, its keys.
    fn items(&self) -> Option<Vec<Value>> {
        None
    }

    fn len(&self) -> Option<usize> {
        self.items().map(|items| items.len())
    }

    /// `needle in self`, or `None` if the question makes no sense.
    fn contains(&self, needle: &Value) -> Option<bool> {
        match self.items() {
            Some(items) => Some(items.contains(needle)),
            None => self.is_mapping().then(|| self.item(needle).is_some()),
        }
    }

    fn is_true(&self) -> bool {
        self.len() != Some(0)
    }

    /// A mapping has a dict's reading methods, through `items` and `item`.
    fn is_mapping(&self) -> bool {
        false
    }

    fn is_sequence(&self) -> bool {
        self.len().is_some()
    }

    /// Python's `str()`.
    fn write_str(&self, out: &mut String) {
        out.push_str(&self.repr());
    }

    fn repr(&self) -> String {
        format!("<{}>", self.type_name())
    }

    /// Python's `format()` with a spec that is not empty. By default its text is padded.
    fn format(&self, spec: &str) -> Option<Result<String>> {
        None
    }

    /// Asked only of two different objects: each is equal to itself.
    fn equals(&self, other: &Value) -> bool {
        self.compare(other) == Some(Ordering::Equal)
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        None
    }

    /// Whether it may be a key. One that compares by contents which can change may not.
    fn is_hashable(&self) -> bool {
        true
    }

    /// Must be the same for objects that are equal.
    fn hash_code(&self) -> u64 {
        0
    }

    /// Arithmetic in which this object is one of the two operands.
    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        None
    }

    /// By default a mapping becomes a JSON object, and anything else its text.
    fn to_json(&self) -> Option<serde_json::Value> {
        None
    }
}

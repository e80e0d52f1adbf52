//! Python's iterators: each item is fetched when it is wanted, and only once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::view::{Part, Range, View};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::value::Shared;
use crate::jinja::{Dict, Interpreter, List, Object, Value, limits};

/// A position in something that can be looped over. Changes to a list or dict are seen as it goes.
#[derive(Default)]
pub enum Iter {
    #[default]
    Exhausted,
    List(List, usize),
    Range(Range, usize),
    Dict(DictIter),
    Fixed(std::vec::IntoIter<Value>),
    Generator(Arc<Generator>),
}

impl Iter {
    pub fn over(value: &Value) -> Result<Iter> {
        Ok(match value {
            Value::List(list) => Iter::List(list.clone(), 0),
            Value::Dict(dict) => Iter::Dict(DictIter::new(dict, Part::Keys)),
            _ => {
                if let Some(range) = value.downcast::<Range>() {
                    Iter::Range(*range, 0)
                } else if let Some(view) = value.downcast::<View>() {
                    Iter::Dict(DictIter::new(&view.dict, view.part))
                } else if let Some(generator) = Generator::behind(value) {
                    Iter::Generator(generator)
                } else {
                    Iter::Fixed(value.items()?.into_iter())
                }
            }
        })
    }

    pub fn next(&mut self, vm: &mut Interpreter) -> Result<Option<Value>> {
        vm.spend(1)?;
        let item = match self {
            Iter::Exhausted => None,
            Iter::List(list, position) => list.get(advance(position)),
            Iter::Range(range, position) => range.get(advance(position)),
            Iter::Dict(entries) => entries.next()?,
            Iter::Fixed(items) => items.next(),
            Iter::Generator(generator) => generator.next(vm)?,
        };
        // Once at its end it stays there, even if the list grows.
        if item.is_none() {
            *self = Iter::Exhausted;
        }
        Ok(item)
    }

    pub fn rest(&mut self, vm: &mut Interpreter) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        while let Some(item) = self.next(vm)? {
            items.push(item);
            limits::check_items(items.len())?;
        }
        Ok(items)
    }
}

fn advance(position: &mut usize) -> usize {
    *position += 1;
    *position - 1
}

pub struct DictIter {
    dict: Dict,
    part: Part,
    position: usize,
    /// What the dict had at the start, to tell whether keys have come or gone.
    size: usize,
    removals: usize,
}

impl DictIter {
    fn new(dict: &Dict, part: Part) -> DictIter {
        let entries = dict.read();
        let size = entries.len();
        let removals = dict.removals();
        DictIter { dict: dict.clone(), part, position: 0, size, removals }
    }

    fn next(&mut self) -> Result<Option<Value>> {
        let entries = self.dict.read();
        if entries.len() != self.size || self.dict.removals() != self.removals {
            let error = Diagnostic::error("the dict gained or lost keys while it was looped over");
            return Err(error.hint("loop over a copy, which `| list` makes"));
        }
        let entry = entries.get_index(advance(&mut self.position));
        Ok(entry.map(|(key, value)| self.part.of(key, value)))
    }
}

type Step = Box<dyn FnMut(&mut Interpreter) -> Result<Option<Value>> + Send + Sync>;

/// What `map`, `select`, `zip` and their like give.
///
/// Python cannot count or print a generator's items. Here that works, and uses none of them up.
pub struct Generator(Shared<Progress>);

#[derive(Default)]
struct Progress {
    /// `None` once it has ended.
    step: Option<Step>,
    /// Items that were worked out in order to count or print them.
    ahead: VecDeque<Value>,
    /// Kept so that it is not lost on a caller that has no way to fail.
    failure: Option<Diagnostic>,
}

impl Progress {
    fn produce(&mut self, vm: &mut Interpreter) -> Result<Option<Value>> {
        let Some(step) = &mut self.step else { return self.failure.clone().map_or(Ok(None), Err) };
        let produced = vm.nested("generator", step);
        if !matches!(produced, Ok(Some(_))) {
            self.step = None;
            self.failure = produced.as_ref().err().cloned();
        }
        produced
    }
}

impl Generator {
    /// `step` gives the next item, and is not called again once it has given none.
    pub fn of(
        step: impl FnMut(&mut Interpreter) -> Result<Option<Value>> + Send + Sync + 'static,
    ) -> Value {
        let progress = Progress { step: Some(Box::new(step)), ..Progress::default() };
        Value::object(Generator(Shared::new(progress)))
    }

    /// As with a Python function that yields, nothing is looked at until an item is wanted.
    /// Then `start` makes the step.
    pub fn deferred<S>(
        start: impl FnOnce(&mut Interpreter) -> Result<S> + Send + Sync + 'static,
    ) -> Value
    where
        S: FnMut(&mut Interpreter) -> Result<Option<Value>> + Send + Sync + 'static,
    {
        let mut start = Some(start);
        let mut step = None;
        Generator::of(move |vm| {
            if let Some(start) = start.take() {
                step = Some(start(vm)?);
            }
            step.as_mut().map_or(Ok(None), |step| step(vm))
        })
    }

    /// Gives items that are known already.
    pub fn over(items: impl IntoIterator<Item = Value>) -> Value {
        let progress = Progress { ahead: items.into_iter().collect(), ..Progress::default() };
        Value::object(Generator(Shared::new(progress)))
    }

    fn behind(value: &Value) -> Option<Arc<Generator>> {
        let Value::Object(object) = value else { return None };
        (object.clone() as Arc<dyn std::any::Any + Send + Sync>).downcast().ok()
    }

    fn next(&self, vm: &mut Interpreter) -> Result<Option<Value>> {
        let Some(mut progress) = self.0.try_write() else {
            bail!("a generator cannot read itself")
        };
        match progress.ahead.pop_front() {
            Some(item) => Ok(Some(item)),
            None => progress.produce(vm),
        }
    }

    /// The items that are left, which stay so.
    pub fn remaining(&self, vm: &mut Interpreter) -> Result<Vec<Value>> {
        let Some(mut progress) = self.0.try_write() else {
            bail!("a generator cannot read itself")
        };
        while let Some(item) = progress.produce(vm)? {
            vm.spend(1)?;
            progress.ahead.push_back(item);
            limits::check_items(progress.ahead.len())?;
        }
        vm.spend(progress.ahead.len())?;
        Ok(progress.ahead.iter().cloned().collect())
    }
}

impl Object for Generator {
    fn type_name(&self) -> &'static str {
        "generator"
    }

    fn items(&self) -> Option<Vec<Value>> {
        Interpreter::aside(|vm| self.remaining(vm))
    }

    /// Python cannot tell whether a generator is empty, so it is always true.
    fn is_true(&self) -> bool {
        true
    }

    fn is_sequence(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        self.items().map_or("<generator object>".to_owned(), |items| Value::from(items).repr())
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::from(self.items()?).to_json())
    }
}

/// Python's `zip`. It fails only if one of `sources` cannot be looped over.
pub fn zip(sources: &[Value]) -> Result<Value> {
    let mut sources = sources.iter().map(Iter::over).collect::<Result<Vec<_>>>()?;
    Ok(Generator::of(move |vm| {
        let row = sources.iter_mut().map(|source| source.next(vm));
        let row = row.collect::<Result<Option<Vec<_>>>>()?;
        Ok(row.filter(|row| !row.is_empty()).map(Value::tuple))
    }))
}

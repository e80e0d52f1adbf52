//! `for`, and the `loop` variable.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLockWriteGuard};

use super::Interpreter;
use super::frame::Frame;
use super::output::Output;
use super::statements::Flow;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::python::iter::{Generator, Iter};
use crate::jinja::syntax::tree::For;
use crate::jinja::value::Shared;
use crate::jinja::{Args, Object, Value};

impl Interpreter {
    pub(super) fn run_loop(
        &mut self,
        each: &Arc<For>,
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        let iterable = self.evaluate(&each.items, frame)?;
        let Some(slot) = each.loop_slot else {
            let mut items = Iter::over(&iterable)?;
            return self.run_rounds(each, frame, out, |vm, frame| {
                let is_found = vm.next_accepted(each, &mut items, frame)?;
                frame.unset(&each.scope.slots);
                Ok(is_found)
            });
        };
        let iterable = match each.condition {
            Some(_) => self.accepted_items(each, Iter::over(&iterable)?, frame)?,
            None => iterable,
        };
        let state = Arc::new(Loop::new(each, iterable, frame)?);
        self.run_rounds(each, frame, out, |vm, frame| {
            let Some(item) = state.advance(vm)? else { return Ok(false) };
            vm.assign(&each.target, item, frame)?;
            frame.unset(&each.scope.slots);
            frame.set(slot, Value::Object(state.clone()));
            Ok(true)
        })
    }

    /// `begin_round` sets the variables for the next item, and says whether there was one.
    fn run_rounds(
        &mut self,
        each: &For,
        frame: &mut Frame,
        out: &mut Output,
        mut begin_round: impl FnMut(&mut Self, &mut Frame) -> Result<bool>,
    ) -> Result<Flow> {
        // Jinja2 runs `else` unless some round got to the end of the body.
        let mut has_finished_a_round = false;
        while begin_round(self, frame)? {
            match self.run(&each.scope.body, frame, out)? {
                Flow::Finished => has_finished_a_round = true,
                Flow::Continue => {}
                Flow::Break => break,
                returned @ Flow::Return(_) => return Ok(returned),
            }
        }
        if has_finished_a_round {
            return Ok(Flow::Finished);
        }
        self.run_scope(&each.otherwise, frame, out)
    }

    /// Assigns the next item that meets the condition, and says whether there was one.
    fn next_accepted(&mut self, each: &For, items: &mut Iter, frame: &mut Frame) -> Result<bool> {
        while let Some(item) = items.next(self)? {
            if self.accepts(each, item, frame)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn accepts(&mut self, each: &For, item: Value, frame: &mut Frame) -> Result<bool> {
        self.assign(&each.target, item, frame)?;
        let Some(condition) = &each.condition else { return Ok(true) };
        Ok(self.evaluate(condition, frame)?.is_true())
    }

    /// `loop.last` tests later items in the middle of a round, so the condition gets variables of
    /// its own. A copy serves, because the body cannot assign to any that the condition sees.
    fn accepted_items(&self, each: &Arc<For>, mut items: Iter, frame: &Frame) -> Result<Value> {
        let Some(activation) = self.running.last() else { bail!("a loop must be in a template") };
        let mut variables = frame.snapshot(&activation.function);
        let each = each.clone();
        Ok(Generator::of(move |vm| {
            variables.enter(|frame| {
                while let Some(item) = items.next(vm)? {
                    if vm.accepts(&each, item.clone(), frame)? {
                        return Ok(Some(item));
                    }
                }
                Ok(None)
            })
        }))
    }
}

pub struct Loop {
    position: Shared<Position>,
    /// How many rounds have begun.
    rounds: AtomicUsize,
    depth: i64,
    /// What runs a recursive loop again.
    body: Option<Value>,
    last_changed: Shared<Option<Vec<Value>>>,
}

#[derive(Default)]
struct Position {
    iterable: Value,
    items: Iter,
    previous: Option<Value>,
    current: Option<Value>,
    /// The next item, if the body has asked about it.
    upcoming: Option<Value>,
    /// Fixed when it is first asked for.
    length: Option<usize>,
}

impl Loop {
    fn new(each: &For, iterable: Value, frame: &Frame) -> Result<Self> {
        let parameter = |slot| each.recursive.then(|| frame.own(slot)).flatten();
        let depth = parameter(For::DEPTH_SLOT).and_then(|depth| depth.as_i64()).unwrap_or(0);
        let items = Iter::over(&iterable)?;
        Ok(Self {
            position: Shared::new(Position { iterable, items, ..Position::default() }),
            rounds: AtomicUsize::new(0),
            depth,
            body: parameter(For::BODY_SLOT),
            last_changed: Shared::default(),
        })
    }

    fn position(&self) -> Result<RwLockWriteGuard<'_, Position>> {
        let busy = || Diagnostic::error("a loop's items cannot depend on its own `loop`");
        self.position.try_write().ok_or_else(busy)
    }

    fn advance(&self, vm: &mut Interpreter) -> Result<Option<Value>> {
        let mut position = self.position()?;
        let item = match position.upcoming.take() {
            None => position.items.next(vm)?,
            upcoming => upcoming,
        };
        if let Some(item) = &item {
            position.previous = position.current.replace(item.clone());
            self.rounds.store(self.rounds.load(Relaxed) + 1, Relaxed);
        }
        Ok(item)
    }

    fn peek(&self, vm: &mut Interpreter) -> Result<RwLockWriteGuard<'_, Position>> {
        let mut position = self.position()?;
        if position.upcoming.is_none() {
            position.upcoming = position.items.next(vm)?;
        }
        Ok(position)
    }

    fn length(&self, vm: &mut Interpreter) -> Result<usize> {
        let mut position = self.position()?;
        let length = match position.length {
            Some(length) => length,
            None if position.iterable.downcast::<Generator>().is_none() => {
                position.iterable.length().unwrap_or(0)
            }
            None => {
                let rest = position.items.rest(vm)?;
                let fetched = self.rounds.load(Relaxed) + usize::from(position.upcoming.is_some());
                let length = fetched + rest.len();
                position.items = Iter::Fixed(rest.into_iter());
                length
            }
        };
        position.length = Some(length);
        Ok(length)
    }

    /// Unlike `attr`, it can fail, as looking ahead runs the loop's condition.
    pub fn attribute(&self, vm: &mut Interpreter, name: &str) -> Result<Option<Value>> {
        let index = self.rounds.load(Relaxed) as i64;
        Ok(Some(match name {
            "last" => self.peek(vm)?.upcoming.is_none().into(),
            "first" => (index == 1).into(),
            "index" => index.into(),
            "index0" => (index - 1).into(),
            "revindex" => (self.length(vm)? as i64 - index + 1).into(),
            "revindex0" => (self.length(vm)? as i64 - index).into(),
            "length" => self.length(vm)?.into(),
            "previtem" => return Ok(self.position()?.previous.clone()),
            "nextitem" => return Ok(self.peek(vm)?.upcoming.clone()),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            _ => return Ok(None),
        }))
    }
}

impl Object for Loop {
    fn type_name(&self) -> &'static str {
        "loop"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        Interpreter::aside(|vm| self.attribute(vm, name))?
    }

    fn len(&self) -> Option<usize> {
        Interpreter::aside(|vm| self.length(vm))
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "cycle" | "changed")
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let mut values = args.unnamed(name)?;
        if name == "changed" {
            let previous = self.last_changed.write().replace(values.clone());
            return Ok((previous != Some(values)).into());
        }
        if values.is_empty() {
            bail!("`loop.cycle` needs values to cycle through");
        }
        Ok(values.swap_remove(self.rounds.load(Relaxed).saturating_sub(1) % values.len()))
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let Some(body) = &self.body else {
            bail!("`loop` can be called only in a loop that is marked `recursive`")
        };
        let [items] = args.exactly("loop", ["iterable"])?;
        vm.call(body, Args::of([items, (self.depth + 1).into(), body.clone()]))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn repr(&self) -> String {
        format!("<LoopContext {}/{}>", self.rounds.load(Relaxed), self.len().unwrap_or(0))
    }
}

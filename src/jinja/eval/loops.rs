//! `for`, and the `loop` variable.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Interpreter;
use super::frame::Frame;
use super::output::Output;
use super::statements::Flow;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::syntax::tree::For;
use crate::jinja::value::Shared;
use crate::jinja::{Args, List, Object, Value};

impl Interpreter {
    pub(super) fn run_loop(
        &mut self,
        each: &For,
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        // As in Python, a list is read as the loop goes, so the body's changes to it are seen.
        let mut items = match self.evaluate(&each.items, frame)? {
            Value::List(list) => list,
            other => List::new(self.items_of(&other)?),
        };
        if each.looks_ahead && each.condition.is_some() {
            items = self.accepted_items(each, &items, frame)?;
        }
        // Otherwise each item is tested in its turn, so the condition too sees what the body did.
        let tests_in_turn = each.condition.is_some() && !each.looks_ahead;
        let state = each.loop_slot.map(|slot| {
            let known_items = if tests_in_turn { List::default() } else { items.clone() };
            (slot, Arc::new(Loop::new(each, known_items, frame)))
        });
        let mut rounds = 0;
        for item in (0..).map_while(|position| items.get(position)) {
            self.spend(1)?;
            if !tests_in_turn {
                self.assign(&each.target, item, frame)?;
            } else if !self.accepts(each, &item, frame)? {
                continue;
            } else if let Some((_, state)) = &state {
                state.items.push(item);
            }
            frame.unset(&each.scope.slots);
            if let Some((slot, state)) = &state {
                state.index.store(rounds, Relaxed);
                frame.set(*slot, Value::Object(state.clone()));
            }
            rounds += 1;
            match self.run(&each.scope.body, frame, out)? {
                Flow::Finished | Flow::Continue => {}
                Flow::Break => break,
                returned @ Flow::Return(_) => return Ok(returned),
            }
        }
        if rounds == 0 { self.run_scope(&each.otherwise, frame, out) } else { Ok(Flow::Finished) }
    }

    fn accepts(&mut self, each: &For, item: &Value, frame: &mut Frame) -> Result<bool> {
        self.assign(&each.target, item.clone(), frame)?;
        each.condition
            .as_ref()
            .map_or(Ok(true), |condition| Ok(self.evaluate(condition, frame)?.is_true()))
    }

    fn accepted_items(&mut self, each: &For, items: &List, frame: &mut Frame) -> Result<List> {
        self.spend(items.len())?;
        let mut accepted = Vec::new();
        for item in items.to_vec() {
            if self.accepts(each, &item, frame)? {
                accepted.push(item);
            }
        }
        Ok(List::new(accepted))
    }
}

struct Loop {
    items: List,
    index: AtomicUsize,
    depth: i64,
    /// What runs a recursive loop again.
    body: Option<Value>,
    last_changed: Shared<Option<Vec<Value>>>,
}

impl Loop {
    fn new(each: &For, items: List, frame: &Frame) -> Self {
        let parameter = |slot| each.recursive.then(|| frame.own(slot)).flatten();
        let depth = parameter(For::DEPTH_SLOT).and_then(|depth| depth.as_i64()).unwrap_or(0);
        Self {
            items,
            index: AtomicUsize::new(0),
            depth,
            body: parameter(For::BODY_SLOT),
            last_changed: Shared::default(),
        }
    }
}

impl Object for Loop {
    fn type_name(&self) -> &'static str {
        "loop"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let index = self.index.load(Relaxed);
        let remaining = || self.items.len().saturating_sub(index + 1);
        Some(match name {
            "last" => (remaining() == 0).into(),
            "first" => (index == 0).into(),
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "revindex" => (remaining() + 1).into(),
            "revindex0" => remaining().into(),
            "length" => self.items.len().into(),
            "previtem" => self.items.get(index.checked_sub(1)?)?,
            "nextitem" => self.items.get(index + 1)?,
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            _ => return None,
        })
    }

    fn len(&self) -> Option<usize> {
        Some(self.items.len())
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
        Ok(values.swap_remove(self.index.load(Relaxed) % values.len()))
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let Some(body) = &self.body else {
            bail!("`loop` can be called only in a loop that is marked `recursive`")
        };
        let [items] = args.exactly("loop", ["iterable"])?;
        vm.call(body, Args::of([items, (self.depth + 1).into(), body.clone()]))
    }

    fn repr(&self) -> String {
        format!("<LoopContext {}/{}>", self.index.load(Relaxed) + 1, self.items.len())
    }
}

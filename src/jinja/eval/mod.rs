//! Runs templates by walking their trees.

mod calls;
mod expressions;
mod frame;
mod loops;
mod output;
mod render;
mod statements;

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

pub(super) use calls::return_function;

use self::output::Output;
use super::limits::{self, MAX_STEPS};
use super::python::iter::Iter;
use super::source_map::SourceMaps;
use super::syntax::tree::{Function, Span};
use super::{Args, Macro, SourceMap, Template, Value, check_memory};
use crate::bail;
use crate::diagnostic::{Place, Result};

/// How much of a string, and of a list, can be worked on in about the time of one statement.
const BYTES_PER_STEP: usize = 128;
const ITEMS_PER_STEP: usize = 4;
const INTEGER_BITS_PER_STEP: u64 = 8;
/// How often the host is asked whether to stop: many times in a millisecond.
const STEPS_PER_CHECK: usize = 1024;

/// What the embedder provides.
#[allow(unused_variables)]
pub trait Host: Any {
    /// A global name. It is asked after the template's variables and before Jinja's own globals.
    fn lookup(&self, name: &str) -> Option<Value>;

    /// Told of each call of a [`Macro`]. At depth 0, no other is running.
    fn entered(&self, called: &Arc<Macro>, depth: usize) {}

    /// Told when a template reads the clock.
    fn read_clock(&self) {}

    /// Told when a template draws at random.
    fn drew_at_random(&self) {}

    /// The global names, from which to suggest one for a name that is not defined.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Asked now and then during a long render, which ends with an error if it is so.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub struct Interpreter {
    host: Rc<dyn Host>,
    lenient: bool,
    /// The functions that are running, outermost first.
    running: Vec<Activation>,
    macro_depth: usize,
    steps: usize,
    /// The count of steps at which to look again at the limit and the host.
    next_check: usize,
    /// The value of a `return` that is on its way out as an error.
    returning: Value,
    pub(super) source_maps: Option<SourceMaps>,
}

struct Activation {
    function: Arc<Function>,
    /// The call that it is making.
    call: Option<Span>,
    native: bool,
}

impl Activation {
    fn place(&self) -> Option<Place> {
        Some(self.function.source.place(self.call?))
    }
}

impl Interpreter {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self {
            host,
            lenient: false,
            running: Vec::new(),
            macro_depth: 0,
            steps: 0,
            next_check: STEPS_PER_CHECK,
            returning: Value::None,
            source_maps: None,
        }
    }

    /// As when dbt parses: an attribute, item or call of something undefined is undefined too.
    pub fn lenient(mut self, yes: bool) -> Self {
        self.lenient = yes;
        self
    }

    /// From now on, what a macro or a block writes has a [`SourceMap`].
    pub fn keep_source_maps(mut self) -> Self {
        self.source_maps.get_or_insert_default();
        self
    }

    /// For a string that a macro or a block wrote, if it is unchanged or only trimmed.
    pub fn source_map_of(&self, value: &Value) -> Option<SourceMap> {
        self.source_maps.as_ref()?.get(value).cloned()
    }

    pub fn host<T: Host>(&self) -> Option<Rc<T>> {
        (self.host.clone() as Rc<dyn Any>).downcast().ok()
    }

    pub fn render(&mut self, template: &Template) -> Result<String> {
        let mut out = Output::default();
        self.run_template(template, &mut out)?;
        Ok(out.text)
    }

    /// The map leads into macros and blocks only after [`Self::keep_source_maps`].
    pub fn render_mapped(&mut self, template: &Template) -> Result<(String, SourceMap)> {
        let mut out = Output::mapped();
        self.run_template(template, &mut out)?;
        let map = SourceMap::new(&template.code.source, out.writes.unwrap_or_default());
        Ok((out.text, map))
    }

    /// A template whose whole output is one expression gives that value. Any other gives its text.
    pub fn render_native(&mut self, template: &Template) -> Result<Value> {
        let mut out = Output::native();
        self.run_template(template, &mut out)?;
        Ok(out.into_value())
    }

    pub fn call(&mut self, callee: &Value, args: Args) -> Result<Value> {
        match callee {
            Value::Function(function) => function(self, args),
            Value::Object(object) => object.call(self, args),
            Value::Undefined(_) if self.lenient => Ok(callee.clone()),
            other => Err(other.is_not("a macro or a function to call")),
        }
    }

    pub(in crate::jinja) fn now(&self) -> jiff::Timestamp {
        self.host.read_clock();
        jiff::Timestamp::now()
    }

    pub(in crate::jinja) fn note_chance(&self) {
        self.host.drew_at_random();
    }

    /// The call that is being evaluated.
    pub fn place(&self) -> Option<Place> {
        self.running.last()?.place()
    }

    /// The calls that led here, innermost first.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.running.iter().rev().filter_map(Activation::place)
    }

    /// The call in the outermost template that led here.
    pub fn outermost_place(&self) -> Option<Place> {
        self.running.first()?.place()
    }

    /// For a macro or a block to write to.
    fn inner_output(&self) -> Output {
        if self.source_maps.is_some() { Output::mapped() } else { Output::default() }
    }

    /// The string that `writer`, or a block in it, wrote.
    fn finish_output(&mut self, out: Output, writer: &Function) -> Value {
        let text = Value::from(out.text);
        if let (Some(maps), Some(writes)) = (&mut self.source_maps, out.writes)
            && !writes.is_empty()
        {
            maps.insert(&text, SourceMap::new(&writer.source, writes));
        }
        text
    }

    pub(super) fn is_lenient(&self) -> bool {
        self.lenient
    }

    /// Whether the innermost template is being rendered to a value rather than to text.
    pub(super) fn is_native(&self) -> bool {
        self.running.last().is_some_and(|activation| activation.native)
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps >= self.next_check {
            self.check_progress()?;
        }
        check_memory()
    }

    fn reset_steps(&mut self) {
        self.steps = 0;
        self.next_check = STEPS_PER_CHECK;
    }

    #[cold]
    fn check_progress(&mut self) -> Result<()> {
        if self.host.is_cancelled() {
            return Err(crate::diagnostic::Diagnostic::interrupted());
        }
        if self.steps > MAX_STEPS {
            bail!(
                "rendering was stopped after {MAX_STEPS} steps; is there a loop that does not end?"
            );
        }
        self.next_check = self.steps + STEPS_PER_CHECK;
        Ok(())
    }

    /// Accounts for going through a value once, and refuses one that has grown too large.
    pub(super) fn spend_on(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Str(text) | Value::Markup(text) => {
                limits::check_text(text.len())?;
                self.spend(text.len() / BYTES_PER_STEP)
            }
            Value::List(_) | Value::Tuple(_) | Value::Dict(_) => {
                let count = value.length().unwrap_or(0);
                limits::check_items(count)?;
                self.spend(count / ITEMS_PER_STEP)
            }
            Value::BigInt(number) => self.spend((number.bits() / INTEGER_BITS_PER_STEP) as usize),
            _ => Ok(()),
        }
    }

    /// The items of a value, with the work accounted for.
    pub(super) fn items_of(&mut self, value: &Value) -> Result<Vec<Value>> {
        if value.is_generator() {
            return Iter::over(value)?.rest(self);
        }
        let items = value.items()?;
        self.spend(items.len())?;
        Ok(items)
    }
}

//! Entering and leaving templates and macros: arguments, depth, `return`, and the chain of calls in errors.

use std::cell::Cell;
use std::sync::Arc;

use super::frame::{Frame, SharedFrame};
use super::output::Output;
use super::render::Render;
use super::statements::Flow;
use super::{Activation, Interpreter};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::limits::{MAX_CALL_DEPTH, MAX_STACK_BYTES};
use crate::jinja::syntax::tree::{Function, FunctionKind};
use crate::jinja::{Args, Dict, Macro, Template, Value, args};

/// Marks the error that carries a `return` out through expressions and native functions.
const RETURN_EVENT: &str = "return";
/// A call takes about as long as this many statements.
const STEPS_PER_CALL: usize = 8;

thread_local! {
    // Per thread, because a native function may start another interpreter on the same stack.
    static CALL_DEPTH: Cell<usize> = const { Cell::new(0) };
    static STACK_BASE: Cell<usize> = const { Cell::new(0) };
}

/// Holds one level of call depth.
struct Depth;

impl Depth {
    fn descend(name: &str) -> Result<Depth> {
        let depth = CALL_DEPTH.get();
        let stack_position = std::ptr::from_ref(&depth).addr();
        if depth == 0 {
            STACK_BASE.set(stack_position);
        }
        if depth >= MAX_CALL_DEPTH || stack_position.abs_diff(STACK_BASE.get()) > MAX_STACK_BYTES {
            bail!(
                "macro calls are nested {depth} deep at `{name}`; is there a recursion that does not end?"
            );
        }
        CALL_DEPTH.set(depth + 1);
        Ok(Depth)
    }
}

impl Drop for Depth {
    fn drop(&mut self) {
        CALL_DEPTH.set(CALL_DEPTH.get() - 1);
    }
}

/// `return` where it is not a whole statement.
pub fn return_function(vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [value] = args.or_none("return", 0, ["data"])?;
    Err(vm.start_returning(value))
}

impl Interpreter {
    pub(super) fn start_returning(&mut self, value: Value) -> Diagnostic {
        self.returning = value;
        let mut error = Diagnostic::error("`return` can only be used inside a macro");
        error.event = RETURN_EVENT;
        error
    }

    /// Counts a call that could recur without passing through a macro.
    pub(in crate::jinja) fn nested<T>(
        &mut self,
        name: &str,
        call: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let _depth = Depth::descend(name)?;
        call(self)
    }

    pub(super) fn run_template(&mut self, template: &Template, out: &mut Output) -> Result<()> {
        self.run_body(&template.code, None, Args::default(), out).map(drop)
    }

    pub(in crate::jinja) fn run_macro(&mut self, called: &Macro, args: Args) -> Result<Value> {
        if let Some(this) = called.this.upgrade() {
            self.host.entered(&this, self.macro_depth);
        }
        let template = called.template().map_err(|error| self.note_caller(error, &called.name))?;
        self.macro_depth += 1;
        let result = self.run_function(&template.code, None, args);
        self.macro_depth -= 1;
        // With no template to blame for wrong arguments, the definition is the place to look.
        result.map_err(|error| {
            if self.running.is_empty() {
                error.at(&called.whole.narrowed_to(&called.name))
            } else {
                error
            }
        })
    }

    pub(super) fn run_function(
        &mut self,
        function: &Arc<Function>,
        enclosing: Option<&Arc<SharedFrame>>,
        args: Args,
    ) -> Result<Value> {
        let mut out = self.inner_output();
        match self.run_body(function, enclosing, args, &mut out) {
            Ok(Flow::Return(value)) => Ok(value),
            Ok(_) => Ok(self.finish_output(out, function)),
            Err(error) if error.event == RETURN_EVENT && function.kind == FunctionKind::Macro => {
                Ok(std::mem::take(&mut self.returning))
            }
            Err(error) => Err(error),
        }
    }

    fn run_body(
        &mut self,
        function: &Arc<Function>,
        enclosing: Option<&Arc<SharedFrame>>,
        args: Args,
        out: &mut Output,
    ) -> Result<Flow> {
        let _depth = Depth::descend(&function.name)?;
        let render = self.running.is_empty().then(|| {
            self.reset_steps();
            Render::begin(self)
        });
        self.spend(STEPS_PER_CALL)?;
        let mut frame = Frame::new(function, bind(function, args)?, enclosing);
        self.running.push(Activation {
            function: function.clone(),
            call: None,
            native: out.native,
        });
        let flow =
            self.fill_defaults(&mut frame).and_then(|()| self.run(&function.body, &mut frame, out));
        self.running.pop();
        let flow = match render.map(Render::finish) {
            // It came first, so it is the likely cause of any other error, and can borrow its place.
            Some(Err(mut earlier)) => {
                earlier.place = earlier.place.take().or_else(|| flow.err()?.place.take());
                Err(earlier)
            }
            _ => flow,
        };
        flow.map_err(|error| {
            self.note_caller(error.at(&function.source.place(0..0)), &function.name)
        })
    }

    fn fill_defaults(&mut self, frame: &mut Frame) -> Result<()> {
        for (slot, parameter) in frame.function.parameters.iter().enumerate() {
            if !frame.is_set(slot) {
                let value = match &parameter.default {
                    Some(default) => self.evaluate(default, frame)?,
                    None => Value::Undefined(parameter.name.clone()),
                };
                frame.set(slot, value);
            }
        }
        Ok(())
    }

    /// Adds a link to the chain of calls. A recursion passes the same places again, and adds none.
    #[cold]
    fn note_caller(&self, error: Diagnostic, callee: &str) -> Diagnostic {
        if error.event == RETURN_EVENT {
            return error;
        }
        let Some(place) = self.place() else { return error };
        let mut known = error.related.iter().map(|(_, place)| place).chain(&error.place);
        if known
            .any(|known| Arc::ptr_eq(&known.file, &place.file) && known.range() == place.range())
        {
            return error;
        }
        error.also(format!("in `{callee}`, called from here"), &place)
    }
}

/// The slots of a new frame, with the arguments in place.
fn bind(function: &Function, args: Args) -> Result<Vec<Option<Value>>> {
    let Function { name, parameters, implicit, .. } = function;
    let mut slots = Vec::with_capacity(function.slot_count);
    let given = args.positional.len();
    let mut positional = args.positional.into_iter();
    slots.extend(positional.by_ref().take(parameters.len()).map(Some));
    slots.resize_with(function.slot_count, || None);
    match implicit.varargs {
        Some(slot) => slots[slot] = Some(Value::tuple(positional)),
        None if given > parameters.len() => {
            return Err(args::too_many(name, parameters.len(), given));
        }
        None => {}
    }
    let kwargs = implicit.kwargs.map(|slot| (slot, Dict::default()));
    for (key, value) in args.named {
        let slot = match parameters.iter().position(|parameter| parameter.name == key) {
            None if &*key == "caller" => implicit.caller,
            declared => declared,
        };
        match (slot, &kwargs) {
            (Some(slot), _) if slots[slot].is_none() => slots[slot] = Some(value),
            (_, Some((_, kwargs))) => kwargs.insert(key, value),
            (Some(_), None) => return Err(args::repeated(name, &key)),
            (None, None) if &*key == "caller" => {
                bail!("`{name}` never uses `caller`, so it cannot take a `call` block")
            }
            (None, None) => {
                return Err(args::unknown(name, &key)
                    .suggest(&key, parameters.iter().map(|parameter| &parameter.name)));
            }
        }
    }
    if let Some((slot, kwargs)) = kwargs {
        slots[slot] = Some(kwargs.into());
    }
    Ok(slots)
}

//! The variables of one running function, and the closures that can reach them.

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::syntax::tree::{Function, Slot, Span};
use crate::jinja::value::Shared;
use crate::jinja::{Args, Interpreter, Object, Value};

type Slots = Vec<Option<Value>>;

pub struct Frame<'f> {
    pub function: &'f Function,
    /// Used when the function defines no closures, which is the usual case and needs no lock.
    private: Slots,
    shared: Option<Arc<SharedFrame>>,
    enclosing: Option<&'f Arc<SharedFrame>>,
}

pub struct SharedFrame {
    slots: Shared<Slots>,
    enclosing: Option<Arc<SharedFrame>>,
}

impl<'f> Frame<'f> {
    pub fn new(
        function: &'f Function,
        slots: Slots,
        enclosing: Option<&'f Arc<SharedFrame>>,
    ) -> Self {
        if !function.has_closures {
            return Self { function, private: slots, shared: None, enclosing };
        }
        let shared = SharedFrame { slots: Shared::new(slots), enclosing: enclosing.cloned() };
        Self { function, private: Vec::new(), shared: Some(Arc::new(shared)), enclosing }
    }

    pub fn get(&self, slot: Slot) -> Option<Value> {
        let shared = match (slot.up, &self.shared) {
            (0, None) => return self.private[slot.index].clone(),
            (0, Some(shared)) => shared,
            (up, _) => (1..up).try_fold(self.enclosing?, |frame, _| frame.enclosing.as_ref())?,
        };
        shared.slots.read().get(slot.index)?.clone()
    }

    pub fn own(&self, index: usize) -> Option<Value> {
        self.get(Slot { up: 0, index })
    }

    pub fn is_set(&self, index: usize) -> bool {
        self.private.get(index).map_or_else(|| self.own(index).is_some(), Option::is_some)
    }

    pub fn set(&mut self, index: usize, value: Value) {
        match &self.shared {
            None => self.private[index] = Some(value),
            Some(shared) => shared.slots.write()[index] = Some(value),
        }
    }

    pub fn unset(&mut self, slots: &Range<usize>) {
        match &self.shared {
            None => self.private[slots.clone()].fill(None),
            Some(shared) => shared.slots.write()[slots.clone()].fill(None),
        }
    }

    /// Its variables as they are now, for code that defines no closures. `function` is its own.
    pub fn snapshot(&self, function: &Arc<Function>) -> Snapshot {
        let slots = match &self.shared {
            None => self.private.clone(),
            Some(shared) => shared.slots.read().clone(),
        };
        Snapshot { function: function.clone(), slots, enclosing: self.enclosing.cloned() }
    }

    pub fn closure(&self, function: &Arc<Function>) -> Value {
        Value::object(Closure { function: function.clone(), enclosing: self.shared.clone() })
    }

    /// Places an error, unless it has a more exact place already.
    #[cold]
    pub fn locate(&self, error: Diagnostic, span: Span) -> Diagnostic {
        if error.place.is_some() { error } else { error.at(&self.function.source.place(span)) }
    }
}

impl Drop for Frame<'_> {
    /// A frame and a macro that it defines hold each other. Unless something else still holds one
    /// of them, emptying the frame frees both.
    fn drop(&mut self) {
        let Some(shared) = &self.shared else { return };
        let is_held_only_here = |value: &&Value| {
            let frame = value.downcast::<Closure>().and_then(|closure| closure.enclosing.as_ref());
            frame.is_some_and(|frame| Arc::ptr_eq(frame, shared))
                && matches!(value, Value::Object(object) if Arc::strong_count(object) == 1)
        };
        let own_closures = shared.slots.read().iter().flatten().filter(is_held_only_here).count();
        if Arc::strong_count(shared) == 1 + own_closures {
            shared.slots.write().clear();
        }
    }
}

pub struct Snapshot {
    function: Arc<Function>,
    slots: Slots,
    enclosing: Option<Arc<SharedFrame>>,
}

impl Snapshot {
    pub fn enter<T>(&mut self, run: impl FnOnce(&mut Frame) -> T) -> T {
        let mut frame = Frame {
            function: &self.function,
            private: std::mem::take(&mut self.slots),
            shared: None,
            enclosing: self.enclosing.as_ref(),
        };
        let result = run(&mut frame);
        self.slots = std::mem::take(&mut frame.private);
        result
    }
}

/// A macro defined inside a template, the body of a `call` block, or a recursive loop.
struct Closure {
    function: Arc<Function>,
    enclosing: Option<Arc<SharedFrame>>,
}

impl Object for Closure {
    fn type_name(&self) -> &'static str {
        "macro"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let function = &self.function;
        match name {
            "name" => Some(function.name.clone().into()),
            "arguments" => Some(Value::tuple(
                function.parameters.iter().map(|parameter| parameter.name.clone().into()),
            )),
            "catch_varargs" => Some(function.implicit.varargs.is_some().into()),
            "catch_kwargs" => Some(function.implicit.kwargs.is_some().into()),
            "caller" => Some(function.implicit.caller.is_some().into()),
            _ => None,
        }
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        vm.run_function(&self.function, self.enclosing.as_ref(), args)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn repr(&self) -> String {
        format!("<Macro '{}'>", self.function.name)
    }
}

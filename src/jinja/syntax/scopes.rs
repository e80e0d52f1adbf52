//! Gives each variable a slot, by Jinja2's scoping: loops and blocks have their own, but `if` does not.

use std::ops::Range;

use super::tree::{FunctionKind, Implicit, Slot, Variable};

#[derive(Default)]
pub struct Scopes<'t> {
    functions: Vec<FunctionScopes<'t>>,
}

pub struct FunctionScopes<'t> {
    kind: FunctionKind,
    /// The names in sight, outermost first.
    bindings: Vec<Binding<'t>>,
    /// Where in `bindings` each open scope begins.
    scope_starts: Vec<usize>,
    pub slot_count: usize,
    pub has_closures: bool,
    pub implicit: Implicit,
}

pub struct Binding<'t> {
    name: &'t str,
    pub slot: usize,
    kind: BindingKind,
    pub is_read: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum BindingKind {
    Parameter,
    Variable,
}

impl<'t> FunctionScopes<'t> {
    fn bind(&mut self, name: &'t str, kind: BindingKind) -> usize {
        let slot = self.slot_count;
        self.slot_count += 1;
        self.bindings.push(Binding { name, slot, kind, is_read: false });
        slot
    }

    /// The slot of `varargs`, `kwargs` or `caller`, made when the name is first mentioned.
    fn mention(&mut self, name: &str) -> Option<usize> {
        let implicit = match name {
            "varargs" => &mut self.implicit.varargs,
            "kwargs" => &mut self.implicit.kwargs,
            "caller" => &mut self.implicit.caller,
            _ => return None,
        };
        matches!(self.kind, FunctionKind::Macro | FunctionKind::Caller).then(|| {
            *implicit.get_or_insert_with(|| {
                self.slot_count += 1;
                self.slot_count - 1
            })
        })
    }
}

impl<'t> Scopes<'t> {
    fn current(&mut self) -> &mut FunctionScopes<'t> {
        self.functions.last_mut().expect("all code is lowered inside a function")
    }

    pub fn enter_function(&mut self, kind: FunctionKind, parameters: &[&'t str]) {
        if let Some(outer) = self.functions.last_mut() {
            outer.has_closures = true;
        }
        self.functions.push(FunctionScopes {
            kind,
            bindings: Vec::new(),
            scope_starts: Vec::new(),
            slot_count: 0,
            has_closures: false,
            implicit: Implicit::default(),
        });
        for name in parameters {
            self.current().bind(name, BindingKind::Parameter);
        }
    }

    pub fn leave_function(&mut self) -> FunctionScopes<'t> {
        self.functions.pop().expect("a function was entered")
    }

    pub fn enter_scope(&mut self) {
        let function = self.current();
        function.scope_starts.push(function.bindings.len());
    }

    /// The slots of the innermost scope. They are adjacent, as its names are declared when it opens.
    pub fn own_slots(&mut self) -> Range<usize> {
        match self.own_bindings() {
            [] => 0..0,
            own => own[0].slot..own[0].slot + own.len(),
        }
    }

    pub fn leave_scope(&mut self) {
        let function = self.current();
        let start = function.scope_starts.pop().unwrap_or(0);
        function.bindings.truncate(start);
    }

    fn own_bindings(&mut self) -> &[Binding<'t>] {
        let function = self.current();
        &function.bindings[function.scope_starts.last().copied().unwrap_or(0)..]
    }

    pub fn own_binding(&mut self, name: &str) -> Option<&Binding<'t>> {
        self.own_bindings().iter().find(|binding| binding.name == name)
    }

    /// The slot of `name` in the innermost scope, which gains it if need be.
    pub fn declare(&mut self, name: &'t str) -> usize {
        self.own_binding(name)
            .map(|binding| binding.slot)
            .unwrap_or_else(|| self.current().bind(name, BindingKind::Variable))
    }

    pub fn resolve(&mut self, name: &str) -> Variable {
        let mut variable = Variable { name: name.into(), slots: Vec::new(), reaches_host: true };
        for (up, function) in self.functions.iter_mut().rev().enumerate() {
            for binding in function.bindings.iter_mut().rev().filter(|binding| binding.name == name)
            {
                binding.is_read = true;
                variable.slots.push(Slot { up, index: binding.slot });
                // These are always set, so nothing further out can be meant.
                if binding.kind == BindingKind::Parameter || name == "loop" {
                    variable.reaches_host = false;
                    return variable;
                }
            }
            variable.slots.extend(function.mention(name).map(|index| Slot { up, index }));
        }
        variable
    }
}

//! The render that this thread is in, for code that is not handed the interpreter.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Host, Interpreter};
use crate::jinja::{Value, memory};

#[derive(Clone)]
struct Setup {
    host: Rc<dyn Host>,
    lenient: bool,
}

thread_local! {
    static CURRENT: RefCell<Option<Setup>> = const { RefCell::new(None) };
}

/// Lasts while an interpreter runs. One render inside another shares its limit on memory.
pub struct Render {
    outer: Option<Setup>,
}

impl Render {
    pub fn begin(vm: &Interpreter) -> Render {
        let outer = CURRENT.replace(Some(Setup { host: vm.host.clone(), lenient: vm.lenient }));
        if outer.is_none() {
            memory::start_counting();
        }
        Render { outer }
    }
}

impl Drop for Render {
    fn drop(&mut self) {
        if self.outer.is_none() {
            memory::stop_counting();
        }
        CURRENT.set(self.outer.take());
    }
}

struct NoNames;

impl Host for NoNames {
    fn lookup(&self, _: &str) -> Option<Value> {
        None
    }
}

impl Interpreter {
    /// Another interpreter with the running one's host. A generator runs on it when it is read by
    /// a comparison, a conversion or the embedder.
    pub(in crate::jinja) fn auxiliary() -> Interpreter {
        match CURRENT.with_borrow(Clone::clone) {
            Some(Setup { host, lenient }) => Interpreter::new(host).lenient(lenient),
            None => Interpreter::new(Rc::new(NoNames)),
        }
    }
}

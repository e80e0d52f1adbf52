//! The render that this thread is in, for code that is not handed the interpreter.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Host, Interpreter};
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Value, memory};

struct Setup {
    host: Rc<dyn Host>,
    lenient: bool,
    /// An error that arose where it could not be returned.
    failure: Option<Diagnostic>,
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
        let outer = CURRENT.replace(Some(Setup {
            host: vm.host.clone(),
            lenient: vm.lenient,
            failure: None,
        }));
        if outer.is_none() {
            memory::start_counting();
        }
        Render { outer }
    }

    /// Fails if something that ran [`Interpreter::aside`] did.
    pub fn finish(self) -> Result<()> {
        CURRENT.with_borrow_mut(|setup| setup.as_mut()?.failure.take()).map_or(Ok(()), Err)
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
        CURRENT.with_borrow(|setup| match setup {
            Some(setup) => Interpreter::new(setup.host.clone()).lenient(setup.lenient),
            None => Interpreter::new(Rc::new(NoNames)),
        })
    }

    /// For a caller that has no way to fail. If `work` does, so will the render when it ends.
    pub(in crate::jinja) fn aside<T>(
        work: impl FnOnce(&mut Interpreter) -> Result<T>,
    ) -> Option<T> {
        let keep = |error| {
            CURRENT.with_borrow_mut(|setup| {
                if let Some(setup) = setup {
                    setup.failure.get_or_insert(error);
                }
            })
        };
        work(&mut Interpreter::auxiliary()).map_err(keep).ok()
    }
}

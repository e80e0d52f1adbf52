//! What happens in a run, as one stream. The terminal, the logs, `target/` and the records read it.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;

use crate::manifest::{Node, NodeResult};

pub enum Event<'e> {
    /// This many nodes and hooks will have a result.
    Planned {
        total: usize,
    },
    Started(&'e Node),
    Compiled {
        node: &'e Node,
        sql: &'e str,
    },
    /// The node's main statement was sent to the engine.
    Executed {
        node: &'e Node,
        sql: &'e str,
    },
    Finished(&'e NodeResult),
    /// In place of `Finished`, for whoever reports an atomic build: the result does not count yet.
    Staged(&'e NodeResult),
    /// What has become of a staged result, now that the build is published or withheld.
    Settled {
        result: &'e NodeResult,
        total: usize,
    },
    /// Nothing more has happened for now.
    Idle,
}

/// Is told of each event in order, on the thread that started the run.
pub trait Observer {
    fn observe(&mut self, event: &Event);
}

impl<A: Observer + ?Sized, B: Observer + ?Sized> Observer for (&mut A, &mut B) {
    fn observe(&mut self, event: &Event) {
        self.0.observe(event);
        self.1.observe(event);
    }
}

/// What a thread is doing. The engine and Jinja know no nodes, so this is how a `Listener` learns
/// whose statement or `log()` it hears.
#[derive(Clone)]
pub enum Work {
    Node {
        node: Arc<Node>,
        started: Timestamp,
    },
    /// Writing pintail's own records, which are no part of the project.
    Records,
    Other,
}

thread_local! {
    static CURRENT_WORK: RefCell<Work> = const { RefCell::new(Work::Other) };
}

impl Work {
    pub fn on(node: &Arc<Node>) -> Work {
        Work::Node { node: node.clone(), started: Timestamp::now() }
    }

    pub fn current() -> Work {
        CURRENT_WORK.with_borrow(Clone::clone)
    }

    /// Makes this the thread's current work during `act`.
    pub fn during<T>(self, act: impl FnOnce() -> T) -> T {
        let outer = CURRENT_WORK.replace(self);
        let done = act();
        CURRENT_WORK.set(outer);
        done
    }
}

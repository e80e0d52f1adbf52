//! What happens in a run, as one stream. The terminal, the logs, `target/` and the records read it.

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

//! What workers have to say of a node before it ends. The thread that owns the run makes events of it.

use std::sync::{Arc, Mutex};

use crate::event::{Event, Observer};
use crate::lock;
use crate::manifest::{Compiled, Manifest, NodeId};

#[derive(Default)]
pub struct Outbox {
    waiting: Mutex<Vec<(NodeId, Note)>>,
}

enum Note {
    Compiled(Arc<Compiled>),
    Executed(String),
}

impl Outbox {
    pub fn compiled(&self, id: NodeId, compiled: &Arc<Compiled>) {
        lock(&self.waiting).push((id, Note::Compiled(compiled.clone())));
    }

    pub fn executed(&self, id: NodeId, sql: String) {
        lock(&self.waiting).push((id, Note::Executed(sql)));
    }

    pub fn deliver(&self, manifest: &Manifest, observer: &mut dyn Observer) {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for (id, note) in waiting {
            let node = &manifest[id];
            match &note {
                Note::Compiled(compiled) => {
                    observer.observe(&Event::Compiled { node, sql: compiled.sql() });
                }
                Note::Executed(sql) => observer.observe(&Event::Executed { node, sql }),
            }
        }
    }
}

//! The wish to stop a command, which any thread may make and any may look at.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::lock;

#[derive(Clone, Default)]
pub struct CancelToken(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_cancelled: AtomicBool,
    blocked: Mutex<Vec<Weak<dyn Interruptible>>>,
}

/// What cannot look at a token while it works, as a running query cannot.
pub trait Interruptible: Send + Sync {
    fn interrupt(&self);
}

impl CancelToken {
    /// Call it again while the command goes on: a query that was just starting misses one interrupt.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
        self.interrupt();
    }

    /// For a prompt, which goes on after a statement has been stopped.
    pub fn reset(&self) {
        self.0.is_cancelled.store(false, Ordering::SeqCst);
    }

    /// Stops what is running just now.
    pub fn interrupt(&self) {
        lock(&self.0.blocked).iter().filter_map(Weak::upgrade).for_each(|work| work.interrupt());
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::SeqCst)
    }

    pub fn interrupt_on_cancel(&self, work: Weak<dyn Interruptible>) {
        let mut blocked = lock(&self.0.blocked);
        blocked.retain(|earlier| earlier.strong_count() > 0);
        blocked.push(work);
    }
}

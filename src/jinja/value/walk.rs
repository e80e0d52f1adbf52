//! Guards for recursion through values, which may contain themselves or be nested without end.
//!
//! The state is per thread because a walk passes through `Object` methods and `Drop`, which
//! cannot carry it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::Value;
use crate::diagnostic::Diagnostic;
use crate::jinja::limits::{MAX_VALUE_DEPTH, MAX_VALUE_VISITS};

thread_local! {
    static OPEN_CONTAINERS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static VISITS: Cell<usize> = const { Cell::new(0) };
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED_DROPS: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Runs `visit` on the way into `container`, unless the walk is inside it already or has gone too far.
pub fn inside<T>(container: &Value, visit: impl FnOnce() -> T) -> Option<T> {
    let Some(address) = container.address() else { return Some(visit()) };
    let size =
        if matches!(container, Value::Object(_)) { 0 } else { container.length().unwrap_or(0) };
    let allowed = OPEN_CONTAINERS.with_borrow_mut(|open| {
        VISITS.set(if open.is_empty() { 0 } else { VISITS.get() } + size + 1);
        let allowed = open.len() < MAX_VALUE_DEPTH
            && VISITS.get() <= MAX_VALUE_VISITS
            && !open.contains(&address);
        if allowed {
            open.push(address);
        }
        allowed
    });
    allowed.then(|| {
        let result = visit();
        OPEN_CONTAINERS.with_borrow_mut(Vec::pop);
        result
    })
}

/// The error for a walk that [`inside`] stopped.
pub fn endless() -> Diagnostic {
    Diagnostic::error(format!(
        "this value contains itself, is nested more than {MAX_VALUE_DEPTH} deep, or is too large"
    ))
}

/// Drops a container's contents. Those deep inside others wait until the stack has unwound.
pub fn release<T: 'static>(contents: T) {
    let depth = DROP_DEPTH.get();
    if depth >= MAX_VALUE_DEPTH {
        let _ =
            POSTPONED_DROPS.try_with(|postponed| postponed.borrow_mut().push(Box::new(contents)));
        return;
    }
    DROP_DEPTH.set(depth + 1);
    drop(contents);
    if depth == 0 {
        while let Ok(Some(next)) =
            POSTPONED_DROPS.try_with(|postponed| postponed.borrow_mut().pop())
        {
            drop(next);
        }
    }
    DROP_DEPTH.set(depth);
}

/// A tuple is a plain slice, whose drop cannot be postponed. One with tuples nested past the limit
/// is leaked instead.
pub fn keep_if_too_deep_to_drop(items: &Arc<[Value]>) {
    fn is_shallow(items: &[Value], depth: usize, visits: &mut usize) -> bool {
        *visits += 1;
        depth < MAX_VALUE_DEPTH
            && *visits < MAX_VALUE_DEPTH * MAX_VALUE_DEPTH
            && items.iter().all(|item| !matches!(item, Value::Tuple(inner) if !is_shallow(inner, depth + 1, visits)))
    }
    if !is_shallow(items, 0, &mut 0) {
        std::mem::forget(items.clone());
    }
}

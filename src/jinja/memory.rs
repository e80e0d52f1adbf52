//! Counts what a render holds in memory, by watching its thread's allocations.
//!
//! Adding up values instead would miss output that is being built, and count shared ones twice.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use super::limits::MAX_MEMORY_BYTES;
use crate::diagnostic::{Diagnostic, Result};

const UNLIMITED: isize = isize::MAX / 2;

thread_local! {
    /// How many more bytes this thread may hold.
    static HEADROOM: Cell<isize> = const { Cell::new(UNLIMITED) };
}

/// Wraps the program's allocator. In a program that does not use it, renders have no limit on memory.
pub struct Metered<A>(pub A);

#[inline(always)]
fn take(bytes: isize) {
    HEADROOM.set(HEADROOM.get().wrapping_sub(bytes));
}

// SAFETY: each call goes unchanged to `A`. The count neither allocates nor panics, since it has
// a constant first value and no destructor.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size() as isize);
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        take(layout.size() as isize);
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        take(-(layout.size() as isize));
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        take(new_size as isize - layout.size() as isize);
        unsafe { self.0.realloc(block, layout, new_size) }
    }
}

pub(super) fn start_counting() {
    HEADROOM.set(MAX_MEMORY_BYTES as isize);
}

pub(super) fn stop_counting() {
    HEADROOM.set(UNLIMITED);
}

/// Fails if this thread is rendering, and has come to hold more than a render may.
#[inline]
pub fn check_memory() -> Result<()> {
    if HEADROOM.get() < 0 { Err(exhausted()) } else { Ok(()) }
}

#[cold]
fn exhausted() -> Diagnostic {
    // It stays exhausted, so the render ends even where a caller drops this error and its memory.
    HEADROOM.set(-UNLIMITED);
    Diagnostic::error(format!(
        "rendering was stopped at the limit of {} MB of memory",
        MAX_MEMORY_BYTES >> 20
    ))
    .hint("keep fewer large texts, lists and query results at once")
}

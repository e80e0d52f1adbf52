//! Bounds that turn a runaway template into an error. Each is far above what real projects need.

use crate::bail;
use crate::diagnostic::Result;

/// Blocks inside blocks, and brackets inside brackets.
pub(super) const MAX_NESTING: usize = 48;
/// The tokens in one unbroken expression, and the `elif`s of open blocks. Each deepens the syntax tree.
pub const MAX_CHAIN: usize = 2_000;
/// Macros and templates that are running at once on one thread.
pub const MAX_CALL_DEPTH: usize = 500;
/// The stack that those calls may use together. Threads that render should have twice as much.
pub const MAX_STACK_BYTES: usize = 32 << 20;
/// The work of one render. A statement is one step, and work on a large value is several.
pub(super) const MAX_STEPS: usize = 100_000_000;
/// What one render may hold at once, with the results of its queries.
pub(super) const MAX_MEMORY_BYTES: usize = 1 << 30;
/// The size of one integer: nearly 10,000 digits, where Python prints at most 4,300.
pub(super) const MAX_INTEGER_BITS: u64 = 1 << 15;
/// The length of one string, or of a template's output.
pub(super) const MAX_TEXT_BYTES: usize = 128 << 20;
/// The length of one list, dict or range.
pub(super) const MAX_ITEMS: usize = 2_000_000;
/// Containers inside containers, when a value is printed, compared or converted.
pub const MAX_VALUE_DEPTH: usize = 200;
/// The items that one such walk visits. Shared containers count each time they are reached.
pub(super) const MAX_VALUE_VISITS: usize = 10_000_000;
/// The writes of one output that its source map tells of. Later ones have no place.
pub(super) const MAX_MAPPED_WRITES: usize = 200_000;
/// The strings and maps that an interpreter holds on to. Past this it forgets them and starts anew.
pub(super) const MAX_MAPPED_BYTES: usize = 32 << 20;

pub(super) fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES {
        bail!("this text would be longer than the limit of {} MB", MAX_TEXT_BYTES >> 20);
    }
    Ok(())
}

pub(super) fn check_items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        bail!("this would have more items than the limit of {MAX_ITEMS}");
    }
    Ok(())
}

pub(super) fn check_integer(bits: u64) -> Result<()> {
    if bits > MAX_INTEGER_BITS {
        bail!("this integer is larger than the limit of {MAX_INTEGER_BITS} bits");
    }
    Ok(())
}

//! Finds a misplaced double quote. A lenient reader passes over one, and then drops the quotes from
//! a value or takes the rows below for a part of it.

use std::io::{self, BufRead};

use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy)]
enum Position {
    FieldStart,
    Bare,
    Quoted,
    AfterQuote,
    /// In the spaces between a closing quote and the delimiter.
    Padding,
}

/// The error for the first quoted value that does not end as one should.
pub fn misplaced(
    mut text: impl BufRead,
    delimiter: u8,
    shown: &str,
) -> io::Result<Option<Diagnostic>> {
    use Position::*;
    const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
    if text.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        text.consume(BYTE_ORDER_MARK.len());
    }
    let error = |line: u64, fault: &str| {
        Diagnostic::error(format!("{shown}:{line}: a value that opens with a double quote {fault}"))
            .hint("close the quote at the end of the value, and write each quote inside it twice")
    };
    let mut position = FieldStart;
    let mut line = 1;
    let mut opened_on = 1;
    for byte in text.bytes() {
        let byte = byte?;
        line += u64::from(byte == b'\n');
        position = match (position, byte) {
            (Quoted, b'"') => AfterQuote,
            (Quoted, _) | (AfterQuote, b'"') => Quoted,
            _ if [delimiter, b'\n', b'\r'].contains(&byte) => FieldStart,
            (FieldStart, b'"') => {
                opened_on = line;
                Quoted
            }
            (FieldStart | Bare, _) => Bare,
            (AfterQuote | Padding, b' ' | b'\t') => Padding,
            (AfterQuote | Padding, _) => {
                return Ok(Some(error(opened_on, "goes on after the next")));
            }
        };
    }
    Ok(matches!(position, Quoted).then(|| error(opened_on, "is never closed")))
}

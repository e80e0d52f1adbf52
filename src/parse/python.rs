//! Finds `dbt.ref`, `dbt.source` and `dbt.config` in a Python model without running Python.
//! dbt allows only literals as their arguments, and Python's literals are Jinja's too.

use crate::diagnostic::{Diagnostic, Place, Result};
use crate::jinja::{Interpreter, Template};

pub fn replay_calls(vm: &mut Interpreter, place: &Place) -> Result<()> {
    let source = place.text();
    let code = blanked(source, Blank::Comments);
    let bare = blanked(source, Blank::CommentsAndStrings);
    let has_model =
        bare.lines().any(|line| line.starts_with("def model(") || line.starts_with("def model ("));
    // The likes of `__init__.py` have no code at all.
    if !has_model && !code.trim().is_empty() {
        let error = Diagnostic::error("a Python model needs a function `model(dbt, session)`");
        return Err(error.at(&place.slice(0..source.find('\n').unwrap_or(source.len()))));
    }
    for (start, _) in bare.match_indices("dbt.") {
        let call = start + "dbt.".len();
        let is_wanted =
            ["ref(", "source(", "config("].iter().any(|name| bare[call..].starts_with(name));
        if !is_wanted || bare[..start].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c))
        {
            continue;
        }
        let mut depth = 0;
        let closes = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ')' && depth == 0
        };
        let end = bare[call..].find(closes).map_or(bare.len(), |at| call + at + 1);
        let template =
            Template::compile(&format!("{{{{ {} }}}}", &code[call..end]), &place.slice(start..end));
        template
            .and_then(|template| vm.render(&template))
            .map_err(|error| error.hint("only literals may stand in this call"))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Blank {
    Comments,
    CommentsAndStrings,
}

/// The source with those parts turned to spaces of the same length.
fn blanked(source: &str, blank: Blank) -> String {
    let mut out = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(start) = rest.find(['#', '"', '\'']) {
        out += &rest[..start];
        rest = &rest[start..];
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
        let length = quote.map_or_else(
            || rest.find('\n').unwrap_or(rest.len()),
            |quote| string_length(rest, quote),
        );
        match quote.is_none() || blank == Blank::CommentsAndStrings {
            true => out.extend(std::iter::repeat_n(' ', length)),
            false => out += &rest[..length],
        }
        rest = &rest[length..];
    }
    out + rest
}

fn string_length(text: &str, quote: &str) -> usize {
    let mut characters = text.char_indices().skip(quote.len());
    while let Some((at, c)) = characters.next() {
        if c == '\\' {
            characters.next();
        } else if text[at..].starts_with(quote) {
            return at + quote.len();
        }
    }
    text.len()
}

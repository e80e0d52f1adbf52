//! Where a statement names a file to read. The same text anywhere else is a value.

use std::ops::Range;

use crate::sql::{self, Token, TokenKind};

#[rustfmt::skip]
const ENDING_FROM: [&str; 14] = [
    "select", "where", "group", "having", "qualify", "window", "order", "limit", "set", "values",
    "returning", "union", "except", "intersect",
];

#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// A list of tables.
    From,
    /// The first argument of a function that reads files.
    Reader,
    /// A list in that place.
    ReaderList,
    /// The arguments of a function such as `trim`, in which `from` names no table.
    Phrase,
    Other,
}

fn is_reader(function: &Token) -> bool {
    let name = sql::unquoted(function.text).to_ascii_lowercase();
    name.starts_with("read_")
        || name.starts_with("parquet_")
        || ["glob", "sniff_csv", "st_read", "query_table"].contains(&name.as_str())
}

/// Each path or pattern, after its place in `sql`.
pub fn paths_in(sql: &str) -> Vec<(Range<usize>, String)> {
    let tokens: Vec<Token> = sql::tokens(sql).collect();
    let mut paths = Vec::new();
    let (mut context, mut outer) = (Context::Other, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        let before = at.checked_sub(1).map(|at| &tokens[at]);
        let follows = |words: &[&str]| before.is_some_and(|it| it.is_any(words));
        let precedes = |words: &[&str]| tokens.get(at + 1).is_some_and(|it| it.is_any(words));
        let is_path = match context {
            _ if follows(&[
                "pivot",
                "unpivot",
                "pivot_wider",
                "pivot_longer",
                "summarize",
                "describe",
            ]) =>
            {
                true
            }
            Context::From => follows(&["from", "join", ",", "using", "("]) && !precedes(&["."]),
            Context::Reader | Context::ReaderList => {
                follows(&["(", "[", ","]) && precedes(&[")", "]", ","])
            }
            Context::Phrase | Context::Other => false,
        };
        let is_comparison = at >= 2 && tokens[at - 2].is("distinct") && follows(&["from"]);
        match token.kind {
            TokenKind::Text if is_path && !is_comparison => {
                paths.extend(token.string().map(|path| (token.range.clone(), path)));
            }
            // DuckDB gives `from 'a.csv'` back in this form.
            TokenKind::QuotedName
                if is_path
                    && matches!(context, Context::From | Context::Other)
                    && token.text.contains('.') =>
            {
                paths.push((token.range.clone(), sql::unquoted(token.text)));
            }
            _ if token.is_any(&["(", "[", "{"]) => {
                outer.push(context);
                context = match before {
                    Some(function) if token.is("(") && is_reader(function) => Context::Reader,
                    _ if context == Context::From
                        && token.is("(")
                        && follows(&["from", "join", ",", "("]) =>
                    {
                        Context::From
                    }
                    _ if follows(&["trim", "extract", "substring", "overlay"]) => Context::Phrase,
                    _ if context == Context::Reader
                        && (token.is("[") || follows(&["list_value"])) =>
                    {
                        Context::ReaderList
                    }
                    _ => Context::Other,
                };
            }
            _ if token.is_any(&[")", "]", "}"]) => context = outer.pop().unwrap_or(Context::Other),
            _ if token.is(",") && context == Context::Reader => context = Context::Other,
            _ if token.is_any(&["from", "join"])
                && context == Context::Other
                && !follows(&["distinct"]) =>
            {
                context = Context::From;
            }
            _ if token.is_any(&ENDING_FROM) && context == Context::From => context = Context::Other,
            _ => {}
        }
    }
    paths
}

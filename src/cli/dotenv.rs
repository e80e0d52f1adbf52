//! `.env`, in the dialect that dbt reads. Unlike a shell, and the crates for this format, it takes
//! `$` as text unless `{` follows, and lets an unquoted value have spaces.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::project::Files;

const FILE: &str = ".env";

/// Gives the process the variables of the nearest `.env`, except those that it has.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn load(notes: &mut Diagnostics) {
    let here = std::env::current_dir().unwrap_or_default();
    let Some(path) = here.ancestors().map(|folder| folder.join(FILE)).find(|path| path.is_file())
    else {
        return;
    };
    for (name, value) in read(&path, notes) {
        if std::env::var_os(&name).is_none() {
            // SAFETY: the caller has no other thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

/// Its lines hold secrets, so no message shows one.
fn read(path: &Path, notes: &mut Diagnostics) -> indexmap::IndexMap<String, String> {
    let mut variables = indexmap::IndexMap::new();
    let Ok(file) = Files::on_disk().read_text(path, FILE) else {
        let message = format!("{} cannot be read as UTF-8 text, and is left out", path.display());
        notes.push(Diagnostic::warning("Dotenv", message));
        return variables;
    };
    let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (line, mut after) = rest.split_once('\n').unwrap_or((rest, ""));
        // As in dbt, a name alone sets nothing.
        if !line.starts_with('#') && line.trim_end().contains(['=', ' ']) {
            match assignment(rest) {
                Some((name, value, left)) => {
                    variables.insert(name.to_owned(), expanded(&value, &variables));
                    after = left;
                }
                None => {
                    let number = text[..text.len() - rest.len()].matches('\n').count() + 1;
                    let message = format!(
                        "line {number} of {} is not NAME=value, and is left out",
                        path.display()
                    );
                    notes.push(Diagnostic::warning("Dotenv", message));
                }
            }
        }
        rest = after.trim_start();
    }
    variables
}

/// The name and value with which `text` starts, and the lines after them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let is_blank = |c: char| c == ' ' || c == '\t';
    let exported = text.strip_prefix("export").filter(|rest| rest.starts_with(is_blank));
    let (name, rest) = exported.unwrap_or(text).split_once('=')?;
    let name = name.trim_matches(is_blank).trim_matches('\'');
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == '\0') {
        return None;
    }
    let (value, after) = match rest.trim_start_matches(is_blank).split_at_checked(1) {
        Some((quote @ ("'" | "\""), inner)) => {
            let (value, after) = quoted(inner, quote.chars().next()?)?;
            let (end, after) = after.split_once('\n').unwrap_or((after, ""));
            let end = end.trim_start();
            (end.is_empty() || end.starts_with('#')).then_some((value, after))?
        }
        _ => {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let comment = [" #", "\t#"].into_iter().filter_map(|mark| line.find(mark)).min();
            (line[..comment.unwrap_or(line.len())].trim().to_owned(), after)
        }
    };
    (!value.contains('\0')).then_some((name, value, after))
}

/// Up to the closing quote, which may be on a later line.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            end if end == quote => return Some((value, characters.as_str())),
            '\\' => match (characters.next()?, quote) {
                (same @ ('\\' | '\''), _) | (same @ '"', '"') => value.push(same),
                ('n', '"') => value.push('\n'),
                ('r', '"') => value.push('\r'),
                ('t', '"') => value.push('\t'),
                (other, _) => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

/// Replaces `${NAME}` and `${NAME:-default}`.
fn expanded(value: &str, earlier: &indexmap::IndexMap<String, String>) -> String {
    let mut whole = String::new();
    let mut rest = value;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inner, after)) = opened.split_once('}')
    {
        let (name, default) = inner.split_once(":-").unwrap_or((inner, ""));
        let found = std::env::var(name).ok().or_else(|| earlier.get(name).cloned());
        whole.extend([before, found.as_deref().unwrap_or(default)]);
        rest = after;
    }
    whole + rest
}

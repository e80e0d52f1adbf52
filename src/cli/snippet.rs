//! A diagnostic as people read it: the cause, the line with a caret under it, and the next step.

use annotate_snippets::{AnnotationKind, Group, Level as Shown, Renderer, Snippet};

use crate::diagnostic::{Diagnostic, Level, Place};
use crate::project::PROFILES_FILE;
use crate::secrets::{MASK, is_sensitive};

const MOST_RELATED: usize = 12;

pub fn render(diagnostic: &Diagnostic, in_colour: bool) -> String {
    if diagnostic.level == Level::Info {
        let place =
            diagnostic.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
        let hint = diagnostic.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        return format!("note: {}{place}{hint}", diagnostic.message);
    }
    let related =
        diagnostic.related.iter().take(MOST_RELATED).map(|(label, place)| (Some(label), place));
    let excerpts: Vec<_> = diagnostic
        .place
        .iter()
        .map(|place| (None, place))
        .chain(related)
        .map(|(label, place)| (label, Excerpt::of(place)))
        .collect();
    let (title, details) = diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
    let level = if diagnostic.is_error() { Shown::ERROR } else { Shown::WARNING };
    let mut group = Group::with_title(level.primary_title(title));
    for (label, excerpt) in &excerpts {
        // Each is primary, so that each is headed by its own file and line.
        let mark =
            AnnotationKind::Primary.span(excerpt.marked.clone()).label(label.map(String::as_str));
        group = match excerpt.line.is_empty() {
            true => group.element(annotate_snippets::Origin::path(excerpt.file)),
            false => group.element(
                Snippet::source(&excerpt.line)
                    .line_start(excerpt.number)
                    .path(excerpt.file)
                    .annotation(mark),
            ),
        };
    }
    if !details.trim().is_empty() {
        group = group.element(Shown::NOTE.no_name().message(details.trim_matches('\n')));
    }
    let group = group.elements(diagnostic.hint.iter().map(|hint| Shown::HELP.message(hint)));
    if in_colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
}

/// The line on which a place starts.
struct Excerpt<'e> {
    file: &'e str,
    number: usize,
    line: String,
    marked: std::ops::Range<usize>,
}

impl<'e> Excerpt<'e> {
    fn of(place: &'e Place) -> Excerpt<'e> {
        let (line, start) = place.line_and_column();
        let line = if place.file.name.ends_with(PROFILES_FILE)
            || place.file.name.ends_with("packages.yml")
        {
            without_credentials(line)
        } else {
            line.to_owned()
        };
        let start = line.floor_char_boundary(start);
        let marked = start..line.floor_char_boundary(start + place.range().len());
        Excerpt { file: &place.file.name, number: place.line(), line, marked }
    }
}

/// Cuts a line at the first credential in it. The line may be one that could not be parsed, so
/// nothing after that point is trusted to be something else.
pub fn without_credentials(line: &str) -> String {
    let mut keys = line.match_indices([':', '=']).map(|(at, _)| {
        (
            at,
            line[..at]
                .trim_end_matches(['"', '\'', ' '])
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next(),
        )
    });
    let after_key = keys.find(|(_, key)| key.is_some_and(is_sensitive)).map(|(at, _)| at + 1);
    let in_url = line.find("://").filter(|at| line[*at..].contains('@')).map(|at| at + 3);
    let is_continuation = !line.contains(':') && !line.trim().is_empty();
    let cut = [after_key, in_url, is_continuation.then(|| line.len() - line.trim_start().len())]
        .into_iter()
        .flatten()
        .min();
    match cut.filter(|cut| !line[*cut..].trim().is_empty()) {
        Some(cut) => format!("{} {MASK}", &line[..cut]),
        None => line.to_owned(),
    }
}

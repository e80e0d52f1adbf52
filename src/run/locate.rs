//! Finds, in the file that someone wrote, the spot of an error that DuckDB reports in rendered SQL.

use super::executor::NodeRunner;
use crate::diagnostic::{Diagnostic, Place};
use crate::engine::STATEMENT;

pub fn in_source(mut error: Diagnostic, runner: &NodeRunner) -> Diagnostic {
    let Some(spot) = error.place.clone().filter(|place| place.file.name == STATEMENT) else {
        return error;
    };
    let manifest = &runner.executor.runtime.manifest;
    let inlined =
        runner.compiled.iter().flat_map(|compiled| &compiled.ctes).map(|id| &manifest[*id].place);
    let config = &runner.node.config;
    let hooks = config
        .settings()
        .iter()
        .filter(|setting| setting.key.ends_with("-hook"))
        .map(|setting| &setting.place);
    let written_in = error
        .related
        .iter()
        .map(|(_, place)| place)
        .filter(|place| !place.file.name.starts_with('<'))
        .take(1);
    let macro_files: Vec<Place> = written_in.map(|place| Place::whole(&place.file)).collect();
    let (rendered_line, column) = spot.line_and_column();
    let sources = [&runner.node.place].into_iter().chain(inlined).chain(hooks).chain(&macro_files);
    // The line that has the same word and looks most alike, since Jinja may have changed the rest of it.
    let likeness = |place: &Place| {
        let (line, at) = place.line_and_column();
        let (ours, theirs) = (around(line, at), around(rendered_line, column));
        strsim::sorensen_dice(ours, theirs) - at.abs_diff(column) as f64 / 1e6
    };
    let best = sources
        .flat_map(|source| occurrences(source, spot.text()))
        .map(|place| (likeness(&place), place))
        .min_by(|a, b| b.0.total_cmp(&a.0));
    if let Some((_, place)) = best.filter(|(likeness, _)| *likeness > 0.25) {
        error.place = Some(place);
    }
    error
}

fn around(line: &str, at: usize) -> &str {
    const REACH: usize = 30;
    &line[line.floor_char_boundary(at.saturating_sub(REACH))..line.floor_char_boundary(at + REACH)]
}

fn occurrences(source: &Place, word: &str) -> Vec<Place> {
    const ENOUGH: usize = 1000;
    let text = source.text();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |(at, _): &(usize, &str)| {
        !text[..*at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
    };
    let found = text
        .match_indices(word)
        .filter(|_| !word.trim().is_empty())
        .filter(stands_alone)
        .take(ENOUGH);
    found.map(|(at, _)| source.slice(at..at + word.len())).collect()
}

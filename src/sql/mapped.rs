//! Leads from a spot in a statement that was run to the template that wrote it.

use std::ops::Range;

use super::{statements, tokens};
use crate::diagnostic::Place;
use crate::jinja::SourceMap;

/// Rendered SQL, which a materialization may have wrapped or cut into statements since.
pub struct MappedSql<'m> {
    pub text: &'m str,
    pub map: &'m SourceMap,
    /// What stands for it where no file of the project wrote the spot, as for a built-in test.
    pub origin: Option<&'m Place>,
}

/// Where a spot was written.
pub struct Written {
    pub place: Place,
    /// The expression in the outermost template, if the place is in a macro that it called.
    pub called_from: Option<Place>,
}

impl MappedSql<'_> {
    /// `spot` is in a statement. None unless that holds this SQL unchanged, with the spot inside it.
    pub fn locate(&self, spot: &Place) -> Option<Written> {
        let mut places = self.map.places_of(self.range_of(spot)?);
        places.retain(Place::is_in_a_file);
        let word = spot.text();
        // A macro may only have passed on the word, which then stands in the call.
        let place = places
            .iter()
            .find_map(|place| word_in(place, word))
            .or_else(|| places.last().cloned())
            .or_else(|| word_in(self.origin?, word))?;
        let called_from = places.pop().filter(|outermost| outermost.file.name != place.file.name);
        Some(Written { place, called_from })
    }

    fn range_of(&self, spot: &Place) -> Option<Range<usize>> {
        let (sent, wanted) = (&spot.file.text, spot.range());
        for part in statements(self.text).into_iter().map(after_with) {
            let part_start = part.as_ptr().addr() - self.text.as_ptr().addr();
            for (found, _) in sent.match_indices(part) {
                if (found..found + part.len()).contains(&wanted.start) {
                    let start = part_start + wanted.start - found;
                    return Some(start..start + wanted.len());
                }
            }
        }
        None
    }
}

/// The part of a statement that stays in one piece when CTEs are put in.
fn after_with(statement: &str) -> &str {
    let opening = tokens(statement).take_while(|token| token.is("with") || token.is("recursive"));
    statement[opening.last().map_or(0, |token| token.range.end)..].trim()
}

fn word_in(place: &Place, word: &str) -> Option<Place> {
    let text = place.text();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |(at, _): &(usize, &str)| {
        !text[..*at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
    };
    let (at, _) = text.match_indices(word).find(stands_alone)?;
    Some(place.slice(at..at + word.len()))
}

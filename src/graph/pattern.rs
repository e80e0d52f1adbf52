//! The patterns in a selection's values: names, paths and fully qualified names.

use globset::{GlobBuilder, GlobMatcher};

use crate::manifest::Node;

/// A name that may hold `*`, `?` and `[...]`.
pub(super) struct Pattern<'p> {
    text: &'p str,
    glob: Option<GlobMatcher>,
}

impl<'p> Pattern<'p> {
    pub fn new(text: &'p str) -> Pattern<'p> {
        Pattern::build(text, &GlobBuilder::new(text))
    }

    /// Its wildcards stop at a slash.
    pub fn path(text: &'p str) -> Pattern<'p> {
        Pattern::build(text, GlobBuilder::new(text).literal_separator(true))
    }

    fn build(text: &'p str, builder: &GlobBuilder) -> Pattern<'p> {
        let glob = if has_wildcard(text) { builder.build().ok() } else { None };
        Pattern { text, glob: glob.map(|glob| glob.compile_matcher()) }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.glob.as_ref().map_or(self.text == name, |glob| glob.is_match(name))
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// A name, or the leading parts of a fully qualified one, of which the last may be a pattern.
pub(super) struct Fqn<'f> {
    whole: &'f str,
    literal_parts: Vec<&'f str>,
    rest: Option<Pattern<'f>>,
}

impl<'f> Fqn<'f> {
    pub fn new(whole: &'f str) -> Fqn<'f> {
        let literal_parts: Vec<_> =
            whole.split('.').take_while(|part| !has_wildcard(part)).collect();
        let rest = whole
            .get(literal_parts.iter().map(|part| part.len() + 1).sum::<usize>()..)
            .map(Pattern::new);
        Fqn { whole, literal_parts, rest }
    }

    pub fn matches(&self, fqn: &[String], node: &Node) -> bool {
        if node.name == self.whole {
            return true;
        }
        if let (Some(_), [.., name, version]) = (node.version(), fqn) {
            let last_two: Vec<_> = self.whole.rsplit('.').take(2).collect();
            if last_two.into_iter().rev().collect::<Vec<_>>().join("_")
                == format!("{name}_{version}")
            {
                return true;
            }
        }
        let mut parts = fqn.iter().flat_map(|part| part.split('.'));
        self.literal_parts.iter().all(|wanted| parts.next() == Some(wanted))
            && self.rest.as_ref().is_none_or(|rest| {
                let remaining: Vec<_> = parts.collect();
                (!remaining.is_empty() && rest.matches(&remaining.join(".")))
                    || (!self.whole.contains('.') && rest.matches(&node.name))
            })
    }
}

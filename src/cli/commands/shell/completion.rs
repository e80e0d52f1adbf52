//! What Tab offers, and when Enter sends.

use std::cell::RefCell;

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use crate::commands::shell::{Shell, Vocabulary, is_complete};

pub struct Completion<'c, 'j> {
    shell: &'c RefCell<Shell<'j>>,
    /// Fetched at the first Tab after a statement.
    vocabulary: RefCell<Option<Vocabulary>>,
}

impl<'c, 'j> Completion<'c, 'j> {
    pub fn new(shell: &'c RefCell<Shell<'j>>) -> Self {
        Completion { shell, vocabulary: RefCell::default() }
    }

    pub fn forget(&self) {
        self.vocabulary.take();
    }
}

impl Completer for Completion<'_, '_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let mut kept = self.vocabulary.borrow_mut();
        let Vocabulary { refs, sources, words } =
            kept.get_or_insert_with(|| self.shell.borrow_mut().vocabulary());
        let before = &line[..cursor];
        let argument_of = |call: &str| {
            before.rsplit_once(call).map(|(_, typed)| typed).filter(|typed| !typed.contains(')'))
        };
        let (typed, known) = if let Some(typed) = argument_of("ref('").or(argument_of("ref(\"")) {
            (typed, refs)
        } else if let Some(typed) = argument_of("source('") {
            (typed, sources)
        } else {
            let name = before.rsplit(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).next();
            let name = name.unwrap_or_default();
            // After a table's alias, a column follows.
            let is_known = words.iter().any(|word| word.starts_with(name));
            (if is_known { name } else { name.rsplit('.').next().unwrap_or(name) }, words)
        };
        let start = typed.to_lowercase();
        let offered = known.iter().filter(|word| word.to_lowercase().starts_with(&start));
        Ok((cursor - typed.len(), offered.cloned().collect()))
    }
}

impl Validator for Completion<'_, '_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let typed = context.input().trim();
        let is_a_command = typed.starts_with(['.', '\\']) || matches!(typed, "" | "exit" | "quit");
        Ok(match is_a_command || is_complete(typed) {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

impl Hinter for Completion<'_, '_> {
    type Hint = String;
}

impl Highlighter for Completion<'_, '_> {}

impl Helper for Completion<'_, '_> {}

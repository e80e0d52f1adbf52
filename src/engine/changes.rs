//! What a run's own statements have changed, for whoever remembers what the database holds.

use std::sync::Mutex;

use super::driver::Driver;
use super::statement::{Destination, Effect};
use crate::lock;
use crate::sql::{self, Token};

/// Names are in lower case.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// To its rows or to its definition. Without a schema, it may be any relation of this name.
    Relation {
        schema: Option<String>,
        name: String,
    },
    /// To a macro or a type.
    Routine,
    /// To settings, extensions or attachments.
    Configuration,
    Files,
    Anything,
}

/// It keeps nothing until it is started.
#[derive(Default)]
pub struct ChangeLog(Mutex<Option<Vec<Change>>>);

impl ChangeLog {
    pub fn start(&self) {
        lock(&self.0).get_or_insert_default();
    }

    /// Those since this was last called.
    pub fn take(&self) -> Vec<Change> {
        lock(&self.0).as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn note(&self, changes: &[Change]) {
        if let Some(log) = &mut *lock(&self.0) {
            log.extend_from_slice(changes);
        }
    }

    /// `effect` is that of the script's first statement, and knows of the connection's temporary tables.
    pub(super) fn changes_by(
        &self,
        script: &str,
        effect: Effect,
        driver: &dyn Driver,
    ) -> Vec<Change> {
        if lock(&self.0).is_none() {
            return Vec::new();
        }
        let statements = sql::statements(script).into_iter().enumerate();
        let effect_of =
            |at: usize, statement| if at == 0 { effect } else { driver.effect_of(statement) };
        statements
            .filter_map(|(at, statement)| Change::by(statement, effect_of(at, statement)))
            .collect()
    }
}

impl Change {
    pub fn by(statement: &str, effect: Effect) -> Option<Change> {
        const ENOUGH_FOR_THE_NAME: usize = 24;
        let has_ctes = sql::tokens(statement).next().is_some_and(|first| first.is("with"));
        let enough = if has_ctes { usize::MAX } else { ENOUGH_FOR_THE_NAME };
        let opening: Vec<Token> = sql::tokens(statement).take(enough).collect();
        let has =
            |count: usize, words: &[&str]| opening.iter().take(count).any(|it| it.is_any(words));
        Some(match effect {
            Effect::None
            | Effect::Begin
            | Effect::Commit
            | Effect::Rollback
            | Effect::Checkpoint => return None,
            Effect::Configure if has(2, &["variable", "session"]) => return None,
            Effect::Configure => Change::Configuration,
            Effect::WriteFile => Change::Files,
            Effect::Unknown => Change::Anything,
            Effect::Define if has(1, &["create"]) && has(2, &["schema"]) => return None,
            Effect::Define if has(4, &["macro", "function", "type"]) => Change::Routine,
            // These reach relations that they do not name first.
            Effect::Define
                if has(4, &["schema", "trigger"]) || (has(1, &["drop"]) && has(2, &["index"])) =>
            {
                Change::Anything
            }
            Effect::Define | Effect::WriteRows => {
                Change::to_destination(&opening).unwrap_or(Change::Anything)
            }
        })
    }

    fn to_destination(opening: &[Token]) -> Option<Change> {
        let is_rename = opening.windows(2).any(|two| two[0].is("rename") && two[1].is("to"));
        let writes_in_a_cte = opening
            .windows(2)
            .any(|two| two[0].is("(") && two[1].is_any(&["insert", "update", "delete", "merge"]));
        let is_plain = !is_rename && !writes_in_a_cte && !opening.first()?.is("prepare");
        let mut parts = Destination::of(opening).filter(|_| is_plain)?.parts;
        if opening.iter().take(3).any(|token| token.is("column")) {
            parts.pop();
        }
        let name = parts.pop()?.to_ascii_lowercase();
        let schema = if parts.len() == 2 { parts.pop() } else { None };
        Some(Change::Relation { schema: schema.map(|it| it.to_ascii_lowercase()), name })
    }
}

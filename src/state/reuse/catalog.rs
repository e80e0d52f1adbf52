//! What one database was last seen to define and to hold. Between commands it is kept in `target/`,
//! and counts while the database's file has the same stamp.

use serde::{Deserialize, Serialize};

use super::digest::{Digest, Digester};
use crate::HashMap;
use crate::engine::RelationKind;
use crate::engine::duckdb::{Definition, Routine, TableFunction, instability_of, table_function};
use crate::paths::is_remote;
use crate::sql::Mentions;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Catalog {
    /// By folded name. None until the database has been listed.
    pub relations: Option<HashMap<String, Vec<Listed>>>,
    pub routines: Option<Routines>,
    /// Of tables, by folded name and schema.
    pub rows: HashMap<String, HashMap<String, Contents>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    /// Folded.
    pub schema: String,
    pub definition: Digest,
    /// For a view.
    pub mentions: Option<Mentions>,
    /// Whether it is a table that computes a column anew whenever it is read.
    pub is_unstable: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Routines {
    /// All of one name, together.
    pub macros: HashMap<String, Macro>,
    pub types: Option<Digest>,
    /// Then a write to one table may change any.
    pub has_triggers: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Macro {
    pub definition: Digest,
    pub most_parameters: usize,
    pub mentions: Mentions,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub in_any_order: Digest,
    pub in_stored_order: Digest,
}

pub(super) fn by_name(definitions: Vec<Definition>) -> HashMap<String, Vec<Listed>> {
    let mut relations: HashMap<String, Vec<Listed>> = HashMap::default();
    for Definition { name, kind, statement, trimmings } in definitions {
        let name = name.folded();
        relations.entry(name.name).or_default().push(Listed {
            schema: name.schema,
            definition: Digester::default().add(&statement).add(trimmings).finish(),
            mentions: (kind == RelationKind::View)
                .then(|| without_credentials(Mentions::of(&statement))),
            is_unstable: statement.contains("GENERATED ALWAYS")
                && Mentions::of(&statement)
                    .functions
                    .iter()
                    .any(|(name, arguments)| instability_of(name, *arguments).is_some()),
        });
    }
    relations
}

/// They are written to `target/`, and only local paths are ever looked at. Other texts may be logins.
fn without_credentials(mentions: Mentions) -> Mentions {
    let hidden = |path: String| if is_remote(&path) { "remote://".into() } else { path };
    let call = |(function, paths): (String, Option<Vec<String>>)| {
        let paths = paths.filter(|_| table_function(&function) == TableFunction::ReadsFiles);
        (function, paths.map(|paths| paths.into_iter().map(hidden).collect()))
    };
    Mentions {
        files: mentions.files.into_iter().map(hidden).collect(),
        table_functions: mentions.table_functions.into_iter().map(call).collect(),
        ..mentions
    }
}

impl Routines {
    pub fn of(listed: Vec<Routine>) -> Routines {
        let mut routines = Routines::default();
        let extended = |earlier: Digest, text: &str| {
            Digester::default().add_digest(earlier).add(text).finish()
        };
        for routine in listed {
            match routine {
                Routine::Macro { name, signature, parameters, body } => {
                    let known = routines.macros.entry(name).or_default();
                    known.definition = extended(extended(known.definition, &signature), &body);
                    known.most_parameters = known.most_parameters.max(parameters);
                    known.mentions.add(&body);
                    known.mentions = without_credentials(std::mem::take(&mut known.mentions));
                }
                Routine::Type(text) => {
                    routines.types = Some(extended(routines.types.unwrap_or_default(), &text))
                }
                Routine::Trigger => routines.has_triggers = true,
            }
        }
        routines
    }
}

//! `target/compiled` and `target/run`, from a run's events.

use super::{Artifacts, SqlFile};
use crate::event::{Event, Observer};
use crate::manifest::{Kind, Node};

/// Most files wait for the end of the run, when all cores can write them as the database closes.
pub struct SqlFiles<'a> {
    /// Without these, nothing is kept.
    artifacts: Option<&'a Artifacts>,
    models: Urgency,
    unwritten: Vec<SqlFile>,
}

#[derive(PartialEq)]
pub enum Urgency {
    /// So that the SQL is there to read while it runs.
    AtOnce,
    AtTheEnd,
}

impl<'a> SqlFiles<'a> {
    pub fn new(artifacts: Option<&'a Artifacts>, models: Urgency) -> SqlFiles<'a> {
        SqlFiles { artifacts, models, unwritten: Vec::new() }
    }

    /// For [`Artifacts::write_sql_files`], which also tells of those that failed earlier.
    pub fn into_unwritten(self) -> Vec<SqlFile> {
        self.unwritten
    }
}

impl Observer for SqlFiles<'_> {
    fn observe(&mut self, event: &Event) {
        let Some(artifacts) = self.artifacts else { return };
        let file = |stage, node: &Node, sql: &str| SqlFile {
            stage,
            path: node.output_path(),
            sql: sql.to_owned(),
        };
        match *event {
            Event::Compiled { node, sql } => {
                let file = file("compiled", node, sql);
                let is_urgent = self.models == Urgency::AtOnce && node.kind != Kind::Test;
                if !is_urgent || artifacts.write_sql(&file).is_err() {
                    self.unwritten.push(file);
                }
            }
            Event::Executed { node, sql } => self.unwritten.push(file("run", node, sql)),
            _ => {}
        }
    }
}

//! `target/compiled` and `target/run`, from a run's events.

use super::{Artifacts, SqlFile};
use crate::diagnostic::Result;
use crate::event::{Event, Observer};
use crate::manifest::{Kind, Node};

/// Most files wait for the end of the run, when all cores can write them as the database closes.
pub struct SqlFiles<'a> {
    /// Without these, nothing is kept.
    artifacts: Option<&'a Artifacts>,
    models: Urgency,
    unwritten: Vec<SqlFile>,
    bytes_since_writing: usize,
}

#[derive(PartialEq)]
pub enum Urgency {
    /// So that the SQL is there to read while it runs.
    AtOnce,
    AtTheEnd,
}

impl<'a> SqlFiles<'a> {
    pub fn new(artifacts: Option<&'a Artifacts>, models: Urgency) -> SqlFiles<'a> {
        SqlFiles { artifacts, models, unwritten: Vec::new(), bytes_since_writing: 0 }
    }

    /// If that fails, they are all kept.
    pub fn write_all(&mut self) -> Result<()> {
        self.bytes_since_writing = 0;
        self.artifacts.iter().try_for_each(|all| all.write_sql_files(&self.unwritten))?;
        self.unwritten.clear();
        Ok(())
    }

    fn keep(&mut self, file: SqlFile) {
        const MOST_BYTES_KEPT: usize = 8 << 20;
        self.bytes_since_writing += file.sql.len();
        self.unwritten.push(file);
        if self.bytes_since_writing > MOST_BYTES_KEPT {
            self.write_all().ok();
        }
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
                    self.keep(file);
                }
            }
            Event::Executed { node, sql } => self.keep(file("run", node, sql)),
            _ => {}
        }
    }
}

//! `target/compiled` and `target/run`, from a run's events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Artifacts, SqlFile};
use crate::diagnostic::Result;
use crate::event::{Event, Observer};
use crate::manifest::Node;

/// A node that has run this long gets its file, to be read while it goes on.
const LONG_RUNNING: Duration = Duration::from_millis(200);
const MOST_BYTES_KEPT: usize = 8 << 20;

/// Most files wait for the end of the run, when all cores can write them as the database closes.
/// Made earlier, they would slow the commits that share their disk.
pub struct SqlFiles<'a> {
    /// Without these, nothing is kept.
    artifacts: Option<&'a Artifacts>,
    /// Of the nodes that have not finished, the oldest first.
    running: Vec<Running>,
    unwritten: Vec<SqlFile>,
    bytes_since_writing: usize,
}

struct Running {
    node: Arc<str>,
    since: Instant,
    file: SqlFile,
}

impl<'a> SqlFiles<'a> {
    pub fn new(artifacts: Option<&'a Artifacts>) -> SqlFiles<'a> {
        SqlFiles { artifacts, running: Vec::new(), unwritten: Vec::new(), bytes_since_writing: 0 }
    }

    /// If that fails, they are all kept.
    pub fn write_all(&mut self) -> Result<()> {
        self.unwritten.extend(self.running.drain(..).map(|running| running.file));
        self.write_finished()
    }

    /// For [`Artifacts::write_sql_files`], which also tells of those that failed earlier.
    pub fn into_unwritten(mut self) -> Vec<SqlFile> {
        self.unwritten.extend(self.running.into_iter().map(|running| running.file));
        self.unwritten
    }

    fn write_finished(&mut self) -> Result<()> {
        self.bytes_since_writing = 0;
        self.artifacts.iter().try_for_each(|all| all.write_sql_files(&self.unwritten))?;
        self.unwritten.clear();
        Ok(())
    }

    fn keep(&mut self, file: SqlFile) {
        self.bytes_since_writing += file.sql.len();
        self.unwritten.push(file);
        if self.bytes_since_writing > MOST_BYTES_KEPT {
            self.write_finished().ok();
        }
    }

    fn write_long_running(&mut self, artifacts: &Artifacts) {
        while self.running.first().is_some_and(|oldest| oldest.since.elapsed() > LONG_RUNNING) {
            let file = self.running.remove(0).file;
            self.write_now(artifacts, file);
        }
    }

    fn write_now(&mut self, artifacts: &Artifacts, file: SqlFile) {
        if artifacts.write_sql(&file).is_err() {
            self.keep(file);
        }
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
            Event::Compiled { node, sql } if artifacts.invocation.listener.is_followed() => {
                self.write_now(artifacts, file("compiled", node, sql));
            }
            Event::Compiled { node, sql } if node.has_relation() => {
                self.running.retain(|earlier| earlier.node != node.id);
                let file = file("compiled", node, sql);
                self.running.push(Running { node: node.id.clone(), since: Instant::now(), file });
            }
            Event::Compiled { node, sql } => self.keep(file("compiled", node, sql)),
            Event::Executed { node, sql } => self.keep(file("run", node, sql)),
            Event::Finished(result) => {
                if let Some(at) = self.running.iter().position(|it| it.node == result.node.id) {
                    let finished = self.running.remove(at);
                    self.keep(finished.file);
                }
            }
            Event::Staged(_)
            | Event::Settled { .. }
            | Event::Planned { .. }
            | Event::Started(_)
            | Event::Idle => {}
        }
        self.write_long_running(artifacts);
    }
}

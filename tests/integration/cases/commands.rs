//! The commands that a case's transcript may use.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::{fs, io};

use duckdb::AccessMode;
use regex::Regex;
use serde_json::Value;

use super::python::{self, Exception};
use crate::database::{Database, Relation};
use crate::sandbox::{Outcome, Running, Sandbox, program};

const COMMANDS_THAT_BUILD: &[&str] =
    &["run", "build", "test", "seed", "snapshot", "retry", "clone"];
const MANIFEST_SECTIONS: &[&str] = &["nodes", "sources", "exposures", "unit_tests"];

type Printed = Result<Vec<String>, Exception>;

/// One case's sandbox, and what its earlier commands left behind.
pub struct Session {
    /// The file name given to `hold` or `read`, and the connection that keeps its lock.
    held: Option<(String, Database)>,
    last: Outcome,
    sandbox: Sandbox,
}

impl Session {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { held: None, last: Outcome::default(), sandbox }
    }

    pub fn last_output(&self) -> String {
        self.last.output()
    }

    /// Runs one command and returns the lines that it adds to the transcript.
    pub fn run(&mut self, command: &str) -> Vec<String> {
        let lines = self.dispatch(command).unwrap_or_else(|error| vec![format!("! {error}")]);
        let root = self.sandbox.root().to_string_lossy();
        lines
            .iter()
            .map(|line| line.replace(&*root, "$ROOT").trim_end().to_owned())
            .filter(|line| !line.is_empty())
            .collect()
    }

    fn dispatch(&mut self, command: &str) -> Printed {
        let (verb, rest) = split_first_word(command);
        match verb {
            "dbt" => return self.dbt(rest),
            "sh" => return self.shell(rest),
            "stdout" => return Ok(self.sorted_stdout()),
            "json" => return self.json(rest),
            "mentions" => return Ok(vec![self.mentions(rest).to_owned()]),
            "nodes" => return self.nodes(rest),
            "compiled" => return self.compiled(rest),
            "relations" => return self.relations(rest),
            "dump" => return self.dump(rest),
            "sql" => return self.sql(rest),
            "exec" => self.exec(rest)?,
            "hold" => self.held = Some((rest.to_owned(), self.open(rest, AccessMode::ReadWrite)?)),
            "read" => self.held = Some((rest.to_owned(), self.open(rest, AccessMode::ReadOnly)?)),
            "release" => self.held = None,
            "env" => self.set_env(rest)?,
            "cd" => self.sandbox.change_dir(rest)?,
            _ => panic!("`{command}` is not a case command"),
        }
        Ok(Vec::new())
    }

    fn set_env(&mut self, assignments: &str) -> Result<(), Exception> {
        for assignment in python::shell_words(assignments)? {
            let (name, value) = assignment.split_once('=').ok_or(Exception::new("ValueError"))?;
            self.sandbox.set_env(name, value);
        }
        Ok(())
    }

    fn shell(&mut self, script: &str) -> Printed {
        self.last = Running::start(self.sandbox.command("sh").args(["-c", script]))?.finish()?;
        let mut lines = python::lines(&self.last.stdout);
        if self.last.code != 0 {
            lines.push(format!("exit {}", self.last.code));
        }
        Ok(lines)
    }

    fn dbt(&mut self, arguments: &str) -> Printed {
        let arguments = python::shell_words(arguments)?;
        let results_file = self.sandbox.path("target/run_results.json");
        let earlier_results = fs::read(&results_file).ok();
        self.last = Running::start(self.sandbox.command(program()).args(&arguments))?.finish()?;

        let mut lines = vec![format!("exit {}", self.last.code)];
        if arguments.first().is_some_and(|first| COMMANDS_THAT_BUILD.contains(&first.as_str()))
            && let Ok(results) = fs::read(&results_file)
            && Some(&results) != earlier_results.as_ref()
        {
            let results: Value = serde_json::from_slice(&results)?;
            let results = results["results"].as_array().ok_or(Exception::new("KeyError"))?;
            lines.extend(sorted(results.iter().map(status_line)));
        }
        Ok(lines)
    }

    fn sorted_stdout(&self) -> Vec<String> {
        sorted(python::lines(&self.last.stdout).into_iter().filter(|line| !line.trim().is_empty()))
    }

    fn json(&self, fields: &str) -> Printed {
        let mut lines = Vec::new();
        for line in self.sorted_stdout() {
            let record: Value = serde_json::from_str(&line)?;
            let values = fields.split_whitespace().map(|field| python::json(&dig(&record, field)));
            lines.push(values.collect::<Vec<_>>().join(" "));
        }
        Ok(sorted(lines))
    }

    fn mentions(&self, text: &str) -> &'static str {
        if self.last.output().contains(text) { "yes" } else { "no" }
    }

    fn nodes(&self, prefix_and_fields: &str) -> Printed {
        let (prefix, fields) = split_first_word(prefix_and_fields);
        let manifest: Value = serde_json::from_str(&self.read("target/manifest.json")?)?;
        let nodes: BTreeMap<&String, &Value> = MANIFEST_SECTIONS
            .iter()
            .filter_map(|section| manifest[section].as_object())
            .flatten()
            .filter(|(id, _)| id.starts_with(prefix))
            .collect();
        let describe = |(id, node): (&String, &Value)| {
            fields.split_whitespace().fold(id.clone(), |line, field| {
                let mut value = dig(node, field);
                value.sort_all_objects();
                format!("{line} {}", python::json(&value))
            })
        };
        Ok(nodes.into_iter().map(describe).collect())
    }

    fn compiled(&self, path: &str) -> Printed {
        let sql = self.read(&format!("target/compiled/{path}"))?;
        Ok(vec![sql.split_whitespace().collect::<Vec<_>>().join(" ")])
    }

    fn relations(&self, file: &str) -> Printed {
        let relations = self.open(file, AccessMode::ReadOnly)?.relations()?;
        Ok(relations.iter().map(relation_line).collect())
    }

    fn dump(&self, file: &str) -> Printed {
        let database = self.open(file, AccessMode::ReadOnly)?;
        let mut lines = Vec::new();
        for relation in database.relations()? {
            let query = format!(r#"from "{}"."{}""#, relation.schema, relation.name);
            let columns = database.columns(&query)?.join(", ");
            lines.push(format!("{} ({columns})", relation_line(&relation)));
            lines.extend(database.rows(&query)?.iter().map(|row| format!("  {row}")));
        }
        Ok(lines)
    }

    fn sql(&self, file_and_query: &str) -> Printed {
        let (file, query) = split_first_word(file_and_query);
        Ok(self.open(file, AccessMode::ReadOnly)?.rows(query)?)
    }

    fn exec(&self, file_and_statements: &str) -> Result<(), Exception> {
        let (file, statements) = split_first_word(file_and_statements);
        match &self.held {
            Some((held_file, database)) if held_file == file => database.execute(statements)?,
            _ => self.open(file, AccessMode::ReadWrite)?.execute(statements)?,
        }
        Ok(())
    }

    fn open(&self, file: &str, access: AccessMode) -> Result<Database, Exception> {
        // Closing a second handle on a held file would give up the lock.
        if self.held.as_ref().is_some_and(|(held_file, _)| held_file == file) {
            return Err(Exception::new("ConnectionException"));
        }
        Ok(Database::open(&self.sandbox.path(file), access)?)
    }

    fn read(&self, relative: &str) -> io::Result<String> {
        fs::read_to_string(self.sandbox.path(relative))
    }
}

/// A node's id and status. A test has its failure count, and loses the hash at the end of its id.
fn status_line(result: &Value) -> String {
    static HASHED_TEST_ID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(test\..+)\.[0-9a-f]{10}$").expect("the pattern is valid"));
    let id = HASHED_TEST_ID.replace(result["unique_id"].as_str().unwrap_or("None"), "$1");
    let status = result["status"].as_str().unwrap_or("None");
    match &result["failures"] {
        Value::Number(count) if id.starts_with("test.") && count.as_f64() != Some(0.0) => {
            format!("{id} {status} {count}")
        }
        _ => format!("{id} {status}"),
    }
}

fn relation_line(relation: &Relation) -> String {
    format!("{} {}.{}", relation.kind, relation.schema, relation.name)
}

/// The value at a dotted path, or null. Lists whose order means nothing come back sorted.
fn dig(record: &Value, dotted: &str) -> Value {
    let mut value = dotted.split('.').fold(record, |value, key| &value[key]).clone();
    if let Value::Array(items) = &mut value
        && (dotted.starts_with("depends_on.") || dotted.ends_with("tags"))
    {
        items.sort_by(|left, right| left.as_str().cmp(&right.as_str()));
    }
    value
}

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn sorted(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort();
    lines
}

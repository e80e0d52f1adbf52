//! What the programs must agree on, so that a fast wrong answer does not count.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::database::Job;
use crate::process::STDOUT;
use crate::scenario::Contender;

pub const NODES: &str =
    "select unnest(json_keys(content, '$.nodes')) from read_text('target/manifest.json')";
pub const CATALOG: &str =
    "select unnest(json_keys(content, '$.nodes')) from read_text('target/catalog.json')";
pub const RESULTS: &str = "select unnest(content->>'$.results[*].unique_id'),
    unnest(content->>'$.results[*].status') from read_text('target/run_results.json')";
pub const SOURCE_RESULTS: &str = "select unnest(content->>'$.results[*].unique_id'),
    unnest(content->>'$.results[*].status') from read_text('target/sources.json')";

pub enum Check {
    /// The rows of every table.
    Tables,
    /// The rows of one table, view or file.
    Relation(&'static str),
    /// The rows of a query on the artifacts. DuckDB's shell writes none, so it is excused.
    Artifact(&'static str),
    /// The printed lines, in any order.
    Lines,
    /// These fields of the first JSON object printed.
    Fields(&'static [&'static str]),
    /// Only the exit code.
    Success,
}

impl Check {
    /// Lines that sum up what a program left in its folder, if it leaves anything to compare.
    pub fn digest(&self, contender: Contender, folder: &Path) -> Result<Option<Vec<String>>> {
        let printed = || fs::read_to_string(folder.join(STDOUT));
        let text = match self {
            Self::Success => return Ok(None),
            Self::Artifact(_) if contender == Contender::Duckdb => return Ok(None),
            Self::Artifact(query) => Job::Digest(format!("({query})")).run(folder)?,
            Self::Relation(name) => Job::Digest((*name).to_owned()).run(folder)?,
            Self::Tables => Job::DigestTables.run(folder)?,
            Self::Lines => printed()?,
            Self::Fields(names) => json_fields(&printed()?, names)?,
        };
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        ensure!(!lines.is_empty(), "{contender} left nothing to compare");
        lines.sort();
        Ok(Some(lines))
    }
}

fn json_fields(printed: &str, names: &[&str]) -> Result<String> {
    let mut values = serde_json::Deserializer::from_str(printed).into_iter::<Value>();
    let object = values.next().context("no JSON was printed")??;
    let line = |name: &&str| {
        let value = object.get(name).with_context(|| format!("`{name}` was not printed"))?;
        Ok(format!("{name} {value}\n"))
    };
    names.iter().map(line).collect()
}

pub fn ensure_agreement(digests: &[(Contender, Vec<String>)]) -> Result<()> {
    let Some(((first, expected), others)) = digests.split_first() else { return Ok(()) };
    for (other, found) in others {
        let mut positions = 0..expected.len().max(found.len());
        if let Some(at) = positions.find(|&at| expected.get(at) != found.get(at)) {
            let [ours, theirs] =
                [expected, found].map(|lines| lines.get(at).map_or("nothing", String::as_str));
            bail!("{first} left `{ours}` where {other} left `{theirs}`");
        }
    }
    Ok(())
}

/// A program that leaves its log to be replayed has put off part of its work.
pub fn ensure_no_wal(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        ensure!(!name.to_string_lossy().contains(".wal"), "pintail left {}", name.display());
    }
    Ok(())
}

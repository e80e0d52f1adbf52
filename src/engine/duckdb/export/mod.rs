//! The files of an `external` model: where they go, and how DuckDB writes and reads them.

mod swap;

use std::path::Path;

use indexmap::IndexMap;

pub use swap::Export;

use super::catalog::is_named;
use super::{DuckDb, is_database_file};
use crate::diagnostic::Result;
use crate::engine::{Column, Session};
use crate::sql::{RelationName, literal};
use crate::{JsonMap, bail};

pub struct ExportFiles {
    pub location: String,
    pub format: String,
    /// For `COPY`, by lower-case name.
    options: IndexMap<String, String>,
}

/// An option's value without the quotes that it may have been given.
fn bare(value: &str) -> String {
    value
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''))
        .map_or_else(|| value.to_owned(), |inner| inner.replace("''", "'"))
}

impl ExportFiles {
    /// `options` are for `COPY`, by lower-case name. Without a `location`, the files' path starts with `stem`.
    pub fn new(
        location: Option<String>,
        stem: &str,
        mut options: IndexMap<String, String>,
    ) -> Result<ExportFiles> {
        let location = location.unwrap_or_else(|| match options.contains_key("partition_by") {
            true => stem.to_owned(),
            false => format!("{stem}.{}", options.get("format").map_or("parquet", String::as_str)),
        });
        let name = location.rsplit('/').next().unwrap_or_default().to_lowercase();
        let compressed = [(".gz", "gzip"), (".zst", "zstd")]
            .into_iter()
            .find_map(|(ending, kind)| Some((name.strip_suffix(ending)?, kind)));
        let ending = compressed
            .map_or(name.as_str(), |(name, _)| name)
            .rsplit_once('.')
            .map(|(_, ending)| ending);
        let implied =
            ending.unwrap_or(if options.contains_key("delimiter") { "csv" } else { "parquet" });
        let format = bare(options.get("format").map_or(implied, String::as_str)).to_lowercase();
        if !["parquet", "csv", "json"].contains(&format.as_str()) {
            bail!("`format` must be parquet, csv or json, and is `{format}`");
        }
        options.insert("format".into(), format.clone());
        if let Some((_, compression)) = compressed {
            options.entry("compression".into()).or_insert(compression.into());
        }
        Ok(ExportFiles { location, format, options })
    }

    /// Whether the folder's other files stay.
    pub fn keeps_others(&self) -> bool {
        self.is_on("append") || self.is_on("overwrite_or_ignore")
    }

    /// Whether no file that is there can be replaced.
    pub fn only_adds(&self) -> bool {
        self.is_on("append") && self.is_folder()
    }

    pub fn copy_statement(&self, query: &str, path: &str) -> String {
        format!("copy (\n{query}\n) to {} ({})", literal(path), self.copy_options())
    }

    /// After no rows were written. Only Parquet keeps its types then, and an empty folder has no file at all.
    pub fn are_readable_when_empty(&self, session: &Session) -> Result<bool> {
        if !self.is_folder() {
            return Ok(self.format == "parquet");
        }
        Ok(!session
            .query(&format!("from glob({}) limit 1", literal(&self.pattern())))?
            .rows
            .is_empty())
    }

    fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|value| {
            !["false", "0", "f", "no", "n"].contains(&bare(value).to_lowercase().as_str())
        })
    }

    fn partitions(&self) -> Vec<String> {
        let listed = self
            .options
            .get("partition_by")
            .map_or("", |columns| columns.trim_matches(['(', ')', ' ']));
        listed
            .split(',')
            .map(|column| crate::sql::unquoted(column.trim()))
            .filter(|column| !column.is_empty())
            .collect()
    }

    pub fn is_folder(&self) -> bool {
        ["partition_by", "per_thread_output", "file_size_bytes", "row_groups_per_file"]
            .iter()
            .any(|option| self.is_on(option))
    }

    /// Of the files in a folder.
    fn extension(&self) -> String {
        let own = self
            .options
            .get("file_extension")
            .map_or(self.format.clone(), |extension| bare(extension));
        let compressed = match self
            .options
            .get("compression")
            .map(|kind| bare(kind).to_lowercase())
            .as_deref()
        {
            Some("gzip") if self.format != "parquet" => ".gz",
            Some("zstd") if self.format != "parquet" => ".zst",
            _ => "",
        };
        format!(".{}{compressed}", own.trim_start_matches('.').trim_end_matches(compressed))
    }

    /// Whether DuckDB could have given this name to a file in the export's folder.
    fn may_be_named(&self, name: &str) -> bool {
        let pattern =
            self.options.get("filename_pattern").map_or("data_".into(), |given| bare(given));
        let Some(stem) = name.strip_suffix(&self.extension()) else { return false };
        let rest = stem.strip_prefix(pattern.split('{').next().unwrap_or_default());
        // What is left is a number or a UUID, unless the pattern has more to it.
        let is_counter = |rest: &str| {
            pattern.contains('{') || rest.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        };
        // Under `append`, the whole name is one.
        rest.is_some_and(is_counter) || uuid::Uuid::try_parse(stem).is_ok()
    }

    pub fn options(&self) -> &IndexMap<String, String> {
        &self.options
    }

    pub fn copy_options(&self) -> String {
        let option = |(name, value): (&String, &String)| match name.as_str() {
            "delimiter" | "quote" | "escape" | "null" => {
                format!("{name} {}", literal(&bare(value)))
            }
            "partition_by" => format!("{name} ({})", value.trim_matches(['(', ')', ' '])),
            _ => format!("{name} {value}"),
        };
        self.options.iter().map(option).collect::<Vec<_>>().join(", ")
    }

    pub fn pattern(&self) -> String {
        if !self.is_folder() {
            return self.location.clone();
        }
        format!("{}{}{}", self.location, "/*".repeat(self.partitions().len() + 1), self.extension())
    }

    /// The options of the writing that a reader needs too, unless `read_options` have them.
    pub fn carried_over(&self, read_options: &crate::Json) -> IndexMap<String, String> {
        // Each with its other spellings. All but the first are of CSV.
        const SHARED: [&[&str]; 7] = [
            &["compression"],
            &["delim", "delimiter", "sep"],
            &["nullstr", "null"],
            &["dateformat", "date_format"],
            &["timestampformat", "timestamp_format"],
            &["quote"],
            &["escape"],
        ];
        let shared = match self.format.as_str() {
            "parquet" => &[],
            "csv" => &SHARED[..],
            _ => &SHARED[..1],
        };
        let is_given = |name: &&str| {
            read_options
                .as_object()
                .is_some_and(|all| all.keys().any(|key| key.eq_ignore_ascii_case(name)))
        };
        let written = |spellings: &&[&str]| {
            let value = spellings.iter().find_map(|name| self.options.get(*name))?;
            Some((spellings[0].to_owned(), bare(value)))
        };
        shared
            .iter()
            .filter(|spellings| !spellings.iter().any(is_given))
            .filter_map(written)
            .collect()
    }

    /// Those of `columns` that a CSV file has, if it has no header to name them.
    pub fn unwritten_header<'c>(
        &self,
        columns: impl Iterator<Item = &'c str>,
    ) -> Option<Vec<&'c str>> {
        let partitions = self.partitions();
        let is_in_file =
            |column: &&str| !partitions.iter().any(|it| it.eq_ignore_ascii_case(column));
        let lacks_header = self.options.contains_key("header") && !self.is_on("header");
        lacks_header.then(|| columns.filter(is_in_file).collect())
    }

    /// The call that reads the files back as they were written.
    pub fn reader(&self, read_options: &crate::Json, columns: &[Column]) -> String {
        let mut options: JsonMap = read_options.as_object().cloned().unwrap_or_default();
        let carried = self.carried_over(read_options);
        options.extend(carried.into_iter().map(|(name, value)| (name, value.into())));
        if self.format == "csv" {
            let names = self.unwritten_header(columns.iter().map(|column| column.name.as_str()));
            options.entry("header").or_insert(names.is_none().into());
            let are_named =
                ["names", "column_names", "columns"].iter().any(|key| options.contains_key(*key));
            if let Some(names) = names.filter(|names| !names.is_empty() && !are_named) {
                options.insert("names".into(), names.into());
            }
        }
        let options: String = options
            .iter()
            .map(|(name, value)| format!(", {name} = {}", crate::sql::of_json(value)))
            .collect();
        format!("read_{}({}{options})", self.format, literal(&self.pattern()))
    }
}

impl DuckDb {
    pub fn has_view_over(
        &self,
        session: &Session,
        view: &RelationName,
        location: &str,
    ) -> Result<bool> {
        let query = format!("select sql from duckdb_views() where {}", is_named(view, "view_name"));
        let definition = session.query(&query)?.scalar().to_string();
        let staging = session.engine().gate.staging();
        let definition =
            staging.map_or(definition.as_str().into(), |it| it.exports.restored(&definition));
        Ok(definition.contains(literal(location).trim_end_matches('\'')))
    }

    /// `path` is a real one.
    pub fn is_database(&self, session: &Session, path: &Path) -> Result<bool> {
        let open = session.query("select path from duckdb_databases() where not internal")?;
        let is_it =
            |[file]: [String; 1]| Path::new(&file).canonicalize().is_ok_and(|it| it == path);
        Ok(open.texts().any(is_it) || is_database_file(path))
    }
}

//! What an `external` model's config says of its files: where they go, and how they are written and read.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Build;
use crate::context::Scope;
use crate::diagnostic::Result;
use crate::engine::{Column, Session};
use crate::manifest::ConfigKey;
use crate::project::{plain_text, render_text, text_list};
use crate::sql::literal;
use crate::{Json, JsonMap, bail};

pub struct Files {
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

impl Files {
    pub fn of(scope: &Arc<Scope>) -> Result<Files> {
        let Some(node) = &scope.node else { bail!("an export needs a model") };
        let (config, target) = (&node.config, &scope.globals.target);
        let rendered = |value: &Json| {
            let text =
                if value.is_array() { text_list(value).join(", ") } else { plain_text(value) };
            render_text(&mut scope.interpreter(), &text)
        };
        if !matches!(config.value(ConfigKey::Options), Json::Null | Json::Object(_)) {
            return Err(config.error(ConfigKey::Options, "`options` must be a mapping"));
        }
        let given = config
            .value(ConfigKey::Options)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), value));
        let beside = [ConfigKey::Format, ConfigKey::Delimiter]
            .map(|key| (key.name(), config.value(key)))
            .into_iter()
            .filter(|(_, value)| !value.is_null());
        let mut options = given
            .chain(beside)
            .map(|(key, value)| Ok((key.to_lowercase(), rendered(value)?)))
            .collect::<Result<IndexMap<_, _>>>()?;
        let mut location = match config.value(ConfigKey::Location) {
            Json::Null => {
                let ending = options.get("format").map_or("parquet", String::as_str);
                let ending = if options.contains_key("partition_by") {
                    String::new()
                } else {
                    format!(".{ending}")
                };
                format!("{}/{}{ending}", target.text("external_root").unwrap_or("."), node.alias)
            }
            location => rendered(location)?,
        };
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
            return Err(config.error(
                if options.contains_key("format") {
                    ConfigKey::Format
                } else {
                    ConfigKey::Location
                },
                format!("`format` must be parquet, csv or json, and is `{format}`"),
            ));
        }
        options.insert("format".into(), format.clone());
        if let Some((_, compression)) = compressed {
            options.entry("compression".into()).or_insert(compression.into());
        }
        let in_scratch =
            |session: &Arc<Session>| session.engine().gate.scratch_path(&node.id, &name);
        if let Some(scratch) = scope.session().ok().and_then(in_scratch) {
            location = scratch;
        }
        Ok(Files { location, format, options })
    }

    pub fn is_on(&self, option: &str) -> bool {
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
    pub fn may_be_named(&self, name: &str) -> bool {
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

    /// The call that reads the files back as they were written.
    pub fn reader(&self, build: &Build, columns: &[Column]) -> String {
        let mut options: JsonMap = build
            .node
            .config
            .get_by_name(&format!("{}_read_options", self.format))
            .and_then(Json::as_object)
            .cloned()
            .unwrap_or_default();
        let mut carry_over = |read_as: &str, spellings: &[&str]| {
            let is_given = spellings
                .iter()
                .any(|spelling| options.keys().any(|key| key.eq_ignore_ascii_case(spelling)));
            let written = spellings
                .iter()
                .find_map(|spelling| self.options.get(*spelling))
                .filter(|_| !is_given);
            options.extend(written.map(|value| (read_as.to_owned(), bare(value).into())));
        };
        if self.format != "parquet" {
            carry_over("compression", &["compression"]);
        }
        if self.format == "csv" {
            carry_over("delim", &["delimiter", "delim", "sep"]);
            carry_over("nullstr", &["nullstr", "null"]);
            carry_over("dateformat", &["dateformat", "date_format"]);
            carry_over("timestampformat", &["timestampformat", "timestamp_format"]);
            carry_over("quote", &["quote"]);
            carry_over("escape", &["escape"]);
            let has_header = !self.options.contains_key("header") || self.is_on("header");
            options.entry("header").or_insert(has_header.into());
            if !has_header
                && !columns.is_empty()
                && !["names", "column_names", "columns"]
                    .iter()
                    .any(|key| options.contains_key(*key))
            {
                let in_file = columns.iter().filter(|column| {
                    !self.partitions().iter().any(|name| name.eq_ignore_ascii_case(&column.name))
                });
                options
                    .insert("names".into(), in_file.map(|column| column.name.as_str()).collect());
            }
        }
        let options: String = options
            .iter()
            .map(|(name, value)| format!(", {name} = {}", crate::sql::of_json(value)))
            .collect();
        format!("read_{}({}{options})", self.format, literal(&self.pattern()))
    }
}

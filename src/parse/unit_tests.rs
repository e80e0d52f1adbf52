//! Unit tests: one node for each version of the model under test, with its fixtures read.

use std::sync::Arc;

use serde_json::json;

use super::broken::{Losses, ParsedNode};
use super::properties::Listed;
use super::{Parser, code, describe, layers};
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{
    ConfigKey, Details, Fixture, FixtureFormat, Kind, Manifest, Node, Overrides, Ref, UnitTest,
    UnitTestInput,
};
use crate::project::yaml::Yaml;
use crate::project::{BaseContext, PackageId, Role, plain_text, text_list};

impl Parser<'_> {
    pub(super) fn unit_tests(&self, manifest: &Manifest, losses: &Losses) -> Vec<ParsedNode> {
        self.each_entry("unit_tests", Kind::UnitTest, |entry| {
            let base_context = self.yaml_context(entry.package);
            let written = entry.yaml.require("model", "a unit test")?;
            let model = base_context.text(written)?;
            let package = &self.globals.project.packages[entry.package].name;
            let is_it = |node: &&Arc<Node>| {
                node.kind == Kind::Model && node.package == *package && node.name == model
            };
            let mut tested: Vec<_> =
                manifest.named(&model).map(|(_, node)| node).filter(is_it).collect();
            if tested.is_empty() {
                let wanted = Ref::node(&model, None);
                match manifest.disabled.iter().find(is_it) {
                    Some(disabled) => tested.push(disabled),
                    None if losses.explain(&wanted) => {}
                    None => return Err(manifest.not_found(&wanted).at(&written.place)),
                }
            }
            let listed = |key| {
                entry
                    .yaml
                    .get("versions")
                    .and_then(|versions| versions.get(key))
                    .map(|v| text_list(&v.to_json()))
            };
            tested.retain(|node| {
                let v = node.version().map(|version| plain_text(&version.this)).unwrap_or_default();
                listed("include").is_none_or(|all| all.contains(&v))
                    && !listed("exclude").is_some_and(|all| all.contains(&v))
            });
            Ok(tested
                .into_iter()
                .map(|model| self.unit_test(entry, model, manifest, &base_context))
                .collect())
        })
    }

    fn unit_test(
        &self,
        entry: Listed,
        model: &Node,
        manifest: &Manifest,
        base_context: &Arc<BaseContext>,
    ) -> Result<Node> {
        let yaml = entry.yaml;
        let name = base_context.text(yaml.require("name", "a unit test")?)?;
        let version = model.version().map(|version| version.this.clone());
        let suffix = version.as_ref().map(|v| format!("_v{}", plain_text(v))).unwrap_or_default();
        let mut node = entry.node(Kind::UnitTest, &name, self.globals);
        node.id = format!("unit_test.{}.{}.{name}{suffix}", node.package, model.name).into();
        node.fqn.insert(node.fqn.len() - 1, model.name.clone());
        node.schema.clone_from(&model.schema);
        node.description = describe::description(yaml, base_context)?;
        let wanted = Ref::Node {
            package: Some(model.package.to_string()),
            name: model.name.clone(),
            version: version.clone(),
        };
        node.refs.push((wanted, node.place.clone()));
        self.layers.configure(
            &mut node,
            entry.package,
            &layers::settings_of(yaml, &[], base_context)?,
        );
        if !model.config.is_enabled() {
            node.config.set(ConfigKey::Enabled, false.into());
        }

        let mut given = Vec::new();
        for input in yaml.list("given")? {
            let mut fixture = self.fixture(input, entry.package, base_context)?;
            let call = input.require("input", "each of `given`")?;
            if fixture.format == FixtureFormat::Dict && input.get("rows").is_none() {
                fixture.rows = self.seed_rows(entry, call, manifest, base_context)?;
            }
            given.push(UnitTestInput { fixture, input: base_context.text(call)? });
        }
        let expect =
            self.fixture(yaml.require("expect", "a unit test")?, entry.package, base_context)?;
        let overrides =
            yaml.get("overrides").map(|given| overrides(given, base_context)).transpose()?;
        let says_which_run = overrides
            .as_ref()
            .is_some_and(|overrides| overrides.macros["is_incremental"].is_boolean());
        if model.macros.iter().any(|id| &**id == "macro.dbt.is_incremental")
            && !says_which_run
            && node.config.is_enabled()
        {
            let error = Diagnostic::error(format!(
                "`{}` asks is_incremental(), so its unit test must say which run it is",
                model.name
            ));
            return Err(error
                .at(&node.place)
                .hint("add `overrides: {macros: {is_incremental: false}}`"));
        }
        let test = UnitTest { model: model.name.clone(), given, expect, overrides, version };
        node.checksum = Some(code::sha256(&json!(test).to_string()));
        node.details = Details::UnitTest(Box::new(test));
        Ok(node)
    }

    /// An input that is given no rows is a seed, and has the seed's own.
    fn seed_rows(
        &self,
        entry: Listed,
        call: &Yaml,
        manifest: &Manifest,
        base_context: &Arc<BaseContext>,
    ) -> Result<Json> {
        let probe = entry.node(Kind::UnitTest, "input", self.globals);
        let probe =
            self.with_refs(probe, entry.package, std::slice::from_ref(call), base_context)?;
        let found = probe.refs.first().and_then(|(wanted, _)| {
            manifest.resolve(wanted, self.globals.root_name(), &probe.package)
        });
        let seed = found.map(|id| &manifest[id]).filter(|node| node.kind == Kind::Seed);
        let with_file = seed.and_then(|seed| {
            let package = &self.globals.project.packages[self.globals.package_index(&seed.package)];
            let file = package.seeds.iter().find(|file| file.found.path == seed.file)?;
            Some((seed, file.text(&package.file_system)))
        });
        let Some((seed, text)) = with_file else {
            let error = call.error("this input has no `rows`, and is no seed to take them from");
            return Err(error.hint("for none, write `rows: []`"));
        };
        let delimiter = seed.config.text(ConfigKey::Delimiter).and_then(|text| text.bytes().next());
        csv_rows(&text?, delimiter.unwrap_or(b','), |_| true)
            .map(complete_row_first)
            .map_err(|error| call.error(format!("{} is invalid CSV: {error}", seed.file)))
    }

    /// With its `rows` as a list of mappings, or as SQL.
    fn fixture(
        &self,
        yaml: &Yaml,
        package: PackageId,
        base_context: &Arc<BaseContext>,
    ) -> Result<Fixture> {
        let format = base_context.field(yaml, "format")?.unwrap_or_else(|| "dict".into());
        let file = base_context.field(yaml, "fixture")?;
        let rows = match &file {
            Some(name) => {
                let files = || self.globals.project.packages[package].files_of(Role::Fixture);
                let found = files()
                    .find(|file| file.found.stem() == name && file.found.has_extension(&format));
                let missing = || {
                    yaml.error(format!("there is no fixture {name}.{format}"))
                        .suggest(name, files().map(|f| f.found.stem()))
                };
                found.ok_or_else(missing)?.source.text.trim().into()
            }
            None => yaml
                .get("rows")
                .map(|rows| base_context.render(rows))
                .transpose()?
                .unwrap_or(json!([])),
        };
        let are_mappings = |rows: &[Json]| rows.iter().all(Json::is_object);
        let (format, rows) = match (format.as_str(), rows) {
            ("csv", Json::String(text)) => {
                let rows = csv_rows(&text, b',', |cell| !cell.is_empty())
                    .map_err(|error| yaml.error(format!("invalid CSV: {error}")))?;
                (FixtureFormat::Csv, complete_row_first(rows))
            }
            ("csv", Json::Array(rows)) if are_mappings(&rows) => {
                (FixtureFormat::Csv, complete_row_first(rows))
            }
            ("dict", Json::Array(rows)) if are_mappings(&rows) => {
                (FixtureFormat::Dict, complete_row_first(rows))
            }
            ("sql", Json::String(sql)) => (FixtureFormat::Sql, sql.into()),
            _ => return Err(yaml.error(
                "`rows` is a list of mappings for the format `dict`, and text for `csv` and `sql`",
            )),
        };
        Ok(Fixture { rows, format, file })
    }
}

fn overrides(yaml: &Yaml, base_context: &Arc<BaseContext>) -> Result<Overrides> {
    let given = base_context.render(yaml)?;
    let of = |key| given.get(key).cloned().unwrap_or(json!({}));
    Ok(Overrides { macros: of("macros"), vars: of("vars"), env_vars: of("env_vars") })
}

/// dbt swaps the first row that has no null to the top, and a query may depend on the order.
fn complete_row_first(mut rows: Vec<Json>) -> Json {
    let is_complete =
        |row: &Json| row.as_object().is_some_and(|row| !row.values().any(Json::is_null));
    if let Some(at) = rows.iter().position(is_complete) {
        rows.swap(0, at);
    }
    rows.into()
}

/// A cell that is no value is null.
fn csv_rows(
    text: &str,
    delimiter: u8,
    is_value: fn(&&str) -> bool,
) -> Result<Vec<Json>, csv::Error> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
    let names = reader.headers()?.clone();
    let row = |record: csv::StringRecord| {
        names
            .iter()
            .enumerate()
            .map(|(at, name)| (name, record.get(at).filter(is_value)))
            .collect::<Json>()
    };
    reader.records().map(|record| record.map(row)).collect()
}

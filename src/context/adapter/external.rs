//! The adapter's methods for a project's own copy of the `external` materialization.

use indexmap::IndexMap;

use crate::context::text;
use crate::diagnostic::Result;
use crate::engine::duckdb::ExportFiles;
use crate::jinja::{Args, Value};
use crate::{Json, bail};

pub const METHODS: &str = "external_write_options external_read_location external_csv_read_defaults \
    external_csv_null_string external_csv_read_names store_relation";

pub fn call(name: &str, args: Args) -> Result<Value> {
    Ok(match name {
        "external_write_options" => {
            let [location, given] = args.exactly(name, ["write_location", "rendered_options"])?;
            let files = ExportFiles::new(Some(location.to_string()), "", lowered(&given)?)?;
            let mut options = files.options().clone();
            if files.format == "csv" {
                options.entry("header".into()).or_insert("1".into());
            }
            // The caller goes on to read the format from its own mapping.
            if let Some(given) = given.as_dict() {
                given.keys().iter().for_each(|key| drop(given.remove(key)));
                options.iter().for_each(|(name, value)| given.insert(name, value));
            }
            ExportFiles::new(Some(files.location), "", options)?.copy_options().into()
        }
        "external_read_location" => {
            let [location, given] = args.exactly(name, ["write_location", "rendered_options"])?;
            let mut options = lowered(&given)?;
            options.entry("format".into()).or_insert("parquet".into());
            ExportFiles::new(Some(location.to_string()), "", options)?.pattern().into()
        }
        "external_csv_read_defaults" => {
            let [written, read] = args.exactly(name, ["write_options", "read_options"])?;
            let mut carried = csv_files(&written)?.carried_over(&read.to_json());
            carried.retain(|name, _| !["compression", "nullstr"].contains(&name.as_str()));
            Value::dict(
                carried.iter().map(|(name, value)| (name, value.replace('\'', "''").into())),
            )
        }
        "external_csv_null_string" => {
            let [written] = args.exactly(name, ["rendered_options"])?;
            let null = csv_files(&written)?.carried_over(&Json::Null).shift_remove("nullstr");
            null.filter(|null| !null.is_empty()).map_or(Value::None, Value::from)
        }
        "external_csv_read_names" => {
            let [written, columns] = args.exactly(name, ["rendered_options", "column_names"])?;
            let columns: Vec<String> = columns.items()?.iter().map(Value::to_string).collect();
            let names = csv_files(&written)?.unwritten_header(columns.iter().map(String::as_str));
            names.map_or(Value::None, |names| names.into_iter().collect())
        }
        _ => bail!(
            "`{name}` needs dbt-duckdb's Python plug-in `{}`, which pintail does not run",
            text(super::argument(&args, 0))
        ),
    })
}

fn csv_files(options: &Value) -> Result<ExportFiles> {
    let mut options = lowered(options)?;
    options.insert("format".into(), "csv".into());
    ExportFiles::new(None, "", options)
}

fn lowered(options: &Value) -> Result<IndexMap<String, String>> {
    let Some(entries) = options.entries() else { bail!("an export's options must be a mapping") };
    let mut lowered = IndexMap::new();
    for (name, value) in entries {
        if lowered.insert(name.to_string().to_lowercase(), value.to_string()).is_some() {
            bail!("the option `{name}` is given twice, in different letter case");
        }
    }
    Ok(lowered)
}

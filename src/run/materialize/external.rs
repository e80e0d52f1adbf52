//! `external`: a model written to Parquet, CSV or JSON files, with a view over them.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Build, Part, refuse_plugin};
use crate::Json;
use crate::context::{Globals, Relation, Scope};
use crate::diagnostic::Result;
use crate::engine::duckdb::{Export, ExportFiles};
use crate::engine::{Column, Milestone, RelationKind};
use crate::jinja::Interpreter;
use crate::manifest::{ConfigKey, Kind, Node};
use crate::paths::{FilePattern, is_remote, real_path};
use crate::project::{Target, plain_text, render_text, text_list};
use crate::publish::Sharing;
use crate::sql::identifier;

const FEATURE: &str = "an `external` model";

pub fn build(build: &Build) -> Result<Option<u64>> {
    refuse_plugin(build.node)?;
    let mut export = None;
    let built = build.with_hooks(RelationKind::View, || write(build, &mut export));
    // The files go with the view, which a post-hook may have committed before it failed.
    if let Some(export) = &mut export
        && build.session.has_committed(&Milestone::Rows)
    {
        export.keep();
    }
    built
}

/// Leaves in `export` what can take local files back.
fn write(build: &Build, export: &mut Option<Export>) -> Result<Option<u64>> {
    let files = files_of_build(build)?;
    let session = build.session;
    session.engine().gate.admit_file(&files.location)?;
    if !files.only_adds() {
        ensure_no_source_is_replaced(build, &files.location)?;
    }
    build.run_header()?;
    let query = build.sql.to_text();
    let columns = session.describe(&format!("(\n{query}\n)"))?;
    let in_place = files.copy_statement(&query, &files.location);
    build.scope.note_main_statement(&in_place);
    let rows = if is_remote(&files.location) {
        session.execute(&in_place)?.changed
    } else {
        let place = session.engine().gate.place_of_file(&files.location, Sharing::Linked)?;
        let export = export.insert(Export::new(&place)?);
        if !(files.keeps_others() && files.is_folder()) {
            ensure_it_may_replace(build, export.destination(), &files.format)?;
        }
        let staged = files.copy_statement(&query, &export.staging().to_string_lossy());
        let rows = session.execute_unrecorded(&staged)?.changed;
        export.publish(&files)?;
        rows
    };
    let is_readable = rows != Some(0) || files.are_readable_when_empty(session)?;
    let view = if is_readable { reader(build.node, &files, &columns) } else { no_rows(&columns) };
    build.replace(RelationKind::View, &view)?;
    build.scope.note_main_statement(&in_place);
    Ok(rows)
}

fn files_of(node: &Node, target: &Target, vm: &mut Interpreter) -> Result<ExportFiles> {
    let config = &node.config;
    let mut rendered = |value: &Json| {
        let text = if value.is_array() { text_list(value).join(", ") } else { plain_text(value) };
        render_text(vm, &text)
    };
    if !matches!(config.value(ConfigKey::Options), Json::Null | Json::Object(_)) {
        return Err(config.error(ConfigKey::Options, "`options` must be a mapping"));
    }
    let mut options = IndexMap::new();
    for (key, value) in config.value(ConfigKey::Options).as_object().into_iter().flatten() {
        options.insert(key.to_lowercase(), rendered(value)?);
    }
    for key in [ConfigKey::Format, ConfigKey::Delimiter] {
        if !config.value(key).is_null() {
            options.insert(key.name().to_owned(), rendered(config.value(key))?);
        }
    }
    let location = match config.value(ConfigKey::Location) {
        Json::Null => None,
        location => Some(rendered(location)?),
    };
    let names_the_format =
        if options.contains_key("format") { ConfigKey::Format } else { ConfigKey::Location };
    let stem = format!("{}/{}", target.text("external_root").unwrap_or("."), node.alias);
    ExportFiles::new(location, &stem, options)
        .map_err(|error| config.error(names_the_format, &error.message))
}

/// In a rehearsal they go to its scratch folder.
fn files_of_build(build: &Build) -> Result<ExportFiles> {
    let engine = build.session.engine();
    engine.embedded(FEATURE)?;
    let mut files =
        files_of(build.node, &build.scope.globals.target, &mut build.scope.interpreter())?;
    let name = files.location.rsplit('/').next().unwrap_or_default().to_lowercase();
    if let Some(scratch) = engine.gate.scratch_path(&build.node.id, &name) {
        files.location = scratch;
    }
    Ok(files)
}

fn reader(node: &Node, files: &ExportFiles, columns: &[Column]) -> String {
    let options = node.config.get_by_name(&format!("{}_read_options", files.format));
    format!("select * from {}", files.reader(options.unwrap_or(&Json::Null), columns))
}

/// Where a model writes its file or folder, as far as that can be told before it runs.
pub fn export_location(node: &Arc<Node>, globals: &Arc<Globals>) -> Result<String> {
    let scope = Scope::parsing(globals, globals.package_index(&node.package), node);
    Ok(files_of(node, &globals.target, &mut scope.interpreter())?.location)
}

/// A source may be there to read an export back. Then the file is the model's own: it has a view
/// over it, and does not read that source.
fn ensure_no_source_is_replaced(build: &Build, location: &str) -> Result<()> {
    let manifest = &build.scope.runtime()?.manifest;
    let globals = &build.scope.globals;
    let embedded = build.session.engine().embedded(FEATURE)?;
    let path = real_path(location);
    if !is_remote(location) && !path.exists() {
        return Ok(());
    }
    for (id, source) in manifest.iter().filter(|(_, node)| node.kind == Kind::Source) {
        let relation = Relation::readable(source, globals)?;
        let reads_it = relation.is_external()
            && FilePattern::all_in(&relation.render(), Path::new(""))
                .iter()
                .any(|files| files.overlaps(&path));
        if reads_it
            && (manifest.is_built_from(build.node, id)
                || !embedded.has_view_over(build.session, &build.name, location)?)
        {
            let message = format!(
                "{location} is what the source `{}` reads, and an export does not replace that",
                source.label()
            );
            let error = build.node.config.error(ConfigKey::Location, message);
            return Err(error.hint(
                "give the model a `location` of its own, or delete the file if it is this model's",
            ));
        }
    }
    Ok(())
}

fn ensure_it_may_replace(build: &Build, path: &Path, format: &str) -> Result<()> {
    let is_database = || build.session.engine().embedded(FEATURE)?.is_database(build.session, path);
    let writer = build.session.engine().gate.first_writer(path, &build.node.id);
    let why = if writer != *build.node.id {
        format!("is also what `{}` writes", writer.splitn(3, '.').last().unwrap_or_default())
    } else if path.extension().is_none_or(|ending| ending != format) && is_database()? {
        "is a database".to_owned()
    } else {
        return Ok(());
    };
    let error = build.node.config.error(ConfigKey::Location, format!("{} {why}", path.display()));
    Err(error.hint("give the model a `location` of its own"))
}

/// Makes the view over files that an earlier run wrote.
pub fn register_export(scope: &Arc<Scope>) -> Result<()> {
    let build = Build::new(scope, Part::WHOLE)?;
    let reader = reader(build.node, &files_of_build(&build)?, &[]);
    let registered =
        build.replace(RelationKind::View, &reader).and_then(|_| build.session.commit());
    registered.map_err(|error| {
        let message = format!(
            "the files of the export `{}` cannot be read: {}",
            build.node.name, error.message
        );
        crate::diagnostic::Diagnostic::error(message)
            .hint("select that model too, so that they are written")
    })
}

fn no_rows(columns: &[Column]) -> String {
    let nulls: Vec<_> = columns
        .iter()
        .map(|column| format!("cast(null as {}) as {}", column.data_type, identifier(&column.name)))
        .collect();
    format!("select {} where false", nulls.join(", "))
}

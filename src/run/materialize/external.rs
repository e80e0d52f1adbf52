//! `external`: a model written to Parquet, CSV or JSON files, with a view over them.

use std::path::Path;
use std::sync::Arc;

use super::export::Export;
use super::files::Files;
use super::{Build, Part, refuse_plugin};
use crate::context::{Globals, Relation, Scope};
use crate::diagnostic::Result;
use crate::engine::{Column, Milestone, RelationKind};
use crate::manifest::{ConfigKey, Kind, Node};
use crate::paths::{FilePattern, is_remote, local_path, real_path};
use crate::sql::{identifier, literal};

pub fn build(build: &Build) -> Result<Option<u64>> {
    refuse_plugin(build.node)?;
    let mut export = None;
    let built = build.with_hooks(RelationKind::View, || write(build, &mut export));
    // The files go with the view, which a post-hook may have committed before it failed.
    if build.session.has_committed(&Milestone::Rows) {
        export.iter_mut().for_each(Export::keep);
    }
    built
}

/// Leaves in `export` what can take local files back.
fn write(build: &Build, export: &mut Option<Export>) -> Result<Option<u64>> {
    let (files, session) = (Files::of(build.scope)?, build.session);
    session.engine().gate.admit_file(&files.location)?;
    let keeps_others = files.is_on("append") || files.is_on("overwrite_or_ignore");
    let replaces = !(keeps_others && files.is_folder());
    if !(files.is_on("append") && files.is_folder()) {
        ensure_no_source_is_replaced(build, &files.location)?;
    }
    build.run_header()?;
    let columns = session.describe(&format!("(\n{}\n)", build.sql))?;
    let copy = |path: &str| {
        format!("copy (\n{}\n) to {} ({})", build.sql, literal(path), files.copy_options())
    };
    build.scope.write(&copy(&files.location));
    let rows = if is_remote(&files.location) {
        session.execute(&copy(&files.location))?.changed
    } else {
        let export = export.insert(Export::new(&local_path(&files.location))?);
        if replaces {
            ensure_it_may_replace(build, export.destination(), &files.format)?;
        }
        let rows = session.write_scratch(&copy(&export.staging().to_string_lossy()))?.changed;
        export.publish(|name| files.may_be_named(name), keeps_others)?;
        rows
    };
    // Only Parquet keeps its types with no rows to tell them by, and an empty folder has no file at all.
    let is_unreadable = match (rows, files.is_folder()) {
        (Some(0), true) => {
            let first = format!("from glob({}) limit 1", literal(&files.pattern()));
            session.query(&first)?.rows.is_empty()
        }
        (Some(0), false) => files.format != "parquet",
        _ => false,
    };
    let reader = format!("select * from {}", files.reader(build, &columns));
    build.replace(RelationKind::View, &if is_unreadable { no_rows(&columns) } else { reader })?;
    build.scope.write(&copy(&files.location));
    Ok(rows)
}

/// Where a model writes its file or folder, as far as that can be told before it runs.
pub fn export_location(node: &Arc<Node>, globals: &Arc<Globals>) -> Result<String> {
    let scope = Scope::parsing(globals, globals.package_index(&node.package), Some(node));
    Ok(Files::of(&Arc::new(scope))?.location)
}

/// A source may be there to read an export back. Then the file is the model's own: it has a view
/// over it, and does not read that source.
fn ensure_no_source_is_replaced(build: &Build, location: &str) -> Result<()> {
    let (manifest, globals) = (&build.scope.runtime()?.manifest, &build.scope.globals);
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
        if reads_it && (manifest.is_built_from(build.node, id) || !has_view_over(build, location)?)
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

fn has_view_over(build: &Build, location: &str) -> Result<bool> {
    let query =
        format!("select sql from duckdb_views() where {}", build.name.condition("view_name"));
    let view = build.session.query(&query)?.scalar().to_string();
    Ok(view.contains(literal(location).trim_end_matches('\'')))
}

fn ensure_it_may_replace(build: &Build, path: &Path, format: &str) -> Result<()> {
    let is_database = || -> Result<bool> {
        let open = build.session.query("select path from duckdb_databases() where not internal")?;
        let is_it =
            |[file]: [String; 1]| Path::new(&file).canonicalize().is_ok_and(|it| it == path);
        Ok(open.texts().any(is_it) || crate::engine::is_database_file(path))
    };
    let writer = build.session.engine().claim(path, &build.node.id);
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
    let reader = format!("select * from {}", Files::of(scope)?.reader(&build, &[]));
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

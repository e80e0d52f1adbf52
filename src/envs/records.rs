//! What each environment's runs have built, kept in the database itself for `prune`.

use std::sync::Arc;

use jiff::Timestamp;

use crate::db::{Engine, Name, Session};
use crate::diagnostic::Result;
use crate::manifest::{NodeResult, Status};
use crate::parse::Parsed;
use crate::sql::{identifier, literal};
use crate::{HashMap, bail};

const SCHEMA: &str = "_pintail";
/// The format's version is part of the name, so that a release never writes another's rows.
const TABLE: &str = "built_v1";

/// A target with its resolved database and schema: each developer and branch has its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub project: String,
    pub target: String,
    pub database: String,
    pub schema: String,
}

impl Owner {
    pub fn of(parsed: &Parsed) -> Owner {
        let target = &parsed.globals.target;
        let (project, database, schema) = (
            parsed.globals.root_name().to_string(),
            target.database.clone(),
            target.schema.clone(),
        );
        Owner { project, target: target.name.clone(), database, schema }
    }

    fn condition(&self) -> String {
        let [project, target, database, schema] =
            [&self.project, &self.target, &self.database, &self.schema].map(|part| literal(part));
        format!(
            "project = {project} and target = {target} and target_database = {database} and target_schema = {schema}"
        )
    }
}

pub struct Record {
    pub owner: Owner,
    /// The target's role when it ran, or `protected`.
    pub role: String,
    pub name: Name,
    pub node: String,
    /// Its kind and columns when it was built.
    pub shape: String,
    pub built_at: Timestamp,
}

impl Record {
    /// Whether this is its relation's name or its node's, with or without what qualifies it.
    pub fn answers_to(&self, given: &str) -> bool {
        let Name { database, schema, name } = &self.name;
        let spellings = [
            name.as_str(),
            &format!("{schema}.{name}"),
            &format!("{database}.{schema}.{name}"),
            self.node.splitn(3, '.').last().unwrap_or_default(),
            &self.node,
        ];
        spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(given))
    }
}

fn table(database: &str) -> String {
    format!("{}.{SCHEMA}.{TABLE}", identifier(database))
}

/// The kind and columns of each of `names` that exists. A view has the columns that it was made with.
pub fn shapes(names: &[Name], session: &Session) -> Result<Vec<Option<String>>> {
    let listing = "select database_name, schema_name, table_name, column_name, data_type \
                   from duckdb_columns() where not internal order by column_index";
    shapes_from(listing, names, session)
}

/// `listing` gives a row for each column, in each relation's order.
fn shapes_from(listing: &str, names: &[Name], session: &Session) -> Result<Vec<Option<String>>> {
    let mut all: HashMap<Name, Vec<String>> = HashMap::default();
    for [database, schema, name, column, data_type] in session.query(listing)?.texts() {
        all.entry(Name { database, schema, name }.folded())
            .or_default()
            .push(format!("{column} {data_type}"));
    }
    let shape = |name: &Name| {
        let columns = all.get(&name.folded()).map(|columns| columns.join(", ")).unwrap_or_default();
        Ok(session.find(name)?.map(|found| format!("{} ({columns})", found.kind.as_str())))
    };
    names.iter().map(shape).collect()
}

/// As `shapes`. Describing a view gives the same answer only while its parents have not changed.
fn shapes_just_built(names: &[Name], session: &Session) -> Result<Vec<Option<String>>> {
    // Listing every column costs as much as describing thirty relations, and one in thirty more.
    if names.len() > 30 + session.known_relations() / 30 {
        return shapes(names, session);
    }
    let listing = |name: &Name| {
        let [database, schema, table] =
            [&name.database, &name.schema, &name.name].map(|part| literal(part));
        format!(
            "select {database}, {schema}, {table}, name, type from pragma_table_info({})",
            literal(&name.to_string())
        )
    };
    let listings: Vec<String> = names.iter().map(listing).collect();
    // A hook may have dropped one of them, and a table function has no columns to describe.
    shapes_from(&listings.join(" union all "), names, session).or_else(|_| shapes(names, session))
}

/// Notes what a run built. A database in memory keeps nothing, so it needs no notes.
pub fn record(parsed: &Parsed, engine: &Arc<Engine>, results: &[NodeResult]) -> Result<()> {
    let (globals, target) = (&parsed.globals, &parsed.globals.target);
    let is_built = |result: &&NodeResult| match result.status {
        Status::Pass | Status::Warn | Status::Fail => {
            result.node.stores_failures(&globals.invocation.options)
        }
        _ => result.is_written,
    };
    let nodes: Vec<_> = results
        .iter()
        .filter(is_built)
        .map(|result| &result.node)
        .filter(|node| !target.is_in_memory(&node.database))
        .collect();
    if nodes.is_empty() || target.is_in_memory(&target.database) {
        return Ok(());
    }
    let session = Session::new(engine);
    let names: Vec<Name> = nodes.iter().map(|node| node.relation()).collect();
    // One text to split costs DuckDB far less to parse than a thousand rows of `values`.
    let rows =
        nodes.iter().zip(shapes_just_built(&names, &session)?).filter_map(|(node, shape)| {
            Some([&*node.database, &node.schema, &node.alias, &node.id, &shape?].join("\u{1f}"))
        });
    let rows = literal(&rows.collect::<Vec<_>>().join("\u{1e}"));
    let (owner, settings, table) =
        (Owner::of(parsed), &globals.project.settings, table(&target.database));
    let role = if settings.is_protected(&target.name) {
        "protected"
    } else {
        settings.role(&target.name).name()
    };
    let [project, name, database, schema] =
        [&owner.project, &owner.target, &owner.database, &owner.schema].map(|part| literal(part));
    let new = format!(
        "select {project} as project, {name} as target, {database} as target_database, {schema} as target_schema, '{role}' as role, \
         part[1] as database, part[2] as schema, part[3] as name, part[4] as unique_id, part[5] as shape, {} as built_at_us \
         from (select string_split(unnest(string_split({rows}, chr(30))), chr(31)) as part)",
        Timestamp::now().as_microsecond(),
    );
    // Whose it is, and its name in any letter case.
    let identity = |side: &str| {
        format!(
            "[{side}.project, {side}.target, {side}.target_database, {side}.target_schema, lower({side}.database), lower({side}.schema), lower({side}.name)]"
        )
    };
    session.execute(&match session.find(&Name::new(&target.database, SCHEMA, TABLE))? {
        // Made anew, since DuckDB keeps the space of deleted rows in so small a table.
        Some(_) => format!(
            "create or replace table {table} as with new as materialized ({new}) from new union all from {table} as old anti join new \
             on {} = {}", identity("old"), identity("new")
        ),
        None => format!("begin; create schema if not exists {}.{SCHEMA}; create table {table} as {new}; commit", identifier(&target.database)),
    })?;
    Ok(())
}

pub fn read(database: &str, session: &Session) -> Result<Vec<Record>> {
    let tables = session.list(&format!(
        "lower(database_name) = lower({}) and schema_name = '{SCHEMA}'",
        literal(database)
    ))?;
    if let Some(newer) = tables
        .iter()
        .find(|found| found.name.name != TABLE && found.name.name.starts_with("built_v"))
    {
        bail!(
            "{} was written by a newer pintail, and this one cannot tell what is safe to drop",
            newer.name
        );
    }
    if !tables.iter().any(|found| found.name.name == TABLE) {
        return Ok(Vec::new());
    }
    let rows = session.query(&format!("from {} order by all", table(database)))?;
    let record = |[
        project,
        target,
        target_database,
        target_schema,
        role,
        database,
        schema,
        name,
        node,
        shape,
        built_at,
    ]: [String; 11]| Record {
        owner: Owner { project, target, database: target_database, schema: target_schema },
        built_at: built_at
            .parse()
            .ok()
            .and_then(|micros| Timestamp::from_microsecond(micros).ok())
            .unwrap_or(Timestamp::MAX),
        name: Name { database, schema, name },
        role,
        node,
        shape,
    };
    Ok(rows.texts().map(record).collect())
}

pub fn forget(database: &str, records: &[&Record], session: &Session) -> Result<()> {
    let delete = |record: &&Record| {
        let [own_database, schema, name] =
            [&record.name.database, &record.name.schema, &record.name.name]
                .map(|part| literal(part));
        format!(
            "delete from {} where {} and database = {own_database} and schema = {schema} and name = {name};",
            table(database),
            record.owner.condition()
        )
    };
    session
        .execute(&format!("begin; {} commit", records.iter().map(delete).collect::<String>()))
        .map(drop)
}

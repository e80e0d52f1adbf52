//! What each environment's runs have built, kept in the database itself: for `prune`, and to keep
//! other targets off what is prod's.

use std::sync::Arc;

use jiff::Timestamp;

use crate::context::Globals;
use crate::diagnostic::Result;
use crate::engine::{Engine, OWN_SCHEMA, Session};
use crate::jinja::Value;
use crate::manifest::{ConfigKey, Node, NodeResult, Status};
use crate::parse::Parsed;
use crate::project::{Input, PackageId, Target, md5_hex};
use crate::sql::{RelationName, identifier, literal};
use crate::{HashMap, JsonMap, bail};

/// The format's version is part of the name, so that a release never writes another's rows.
const TABLE: &str = "built_v2";
const COLUMNS: &str = "project, target, target_database, target_schema, role, database, schema, name, unique_id, shape, \
    built_at_us, profile, home, is_irreplaceable, variables";
/// It lacks the last four columns. Its rows move to the current table at the next run.
const FIRST_TABLE: &str = "built_v1";

/// In place of a role.
pub const PROTECTED: &str = "protected";

/// A target with its resolved database and schema: each developer and branch has its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub project: String,
    /// None in a record of the first format.
    pub profile: Option<String>,
    pub target: String,
    pub database: String,
    pub schema: String,
}

impl Owner {
    pub fn of(parsed: &Parsed) -> Owner {
        let target = &parsed.globals.target;
        Owner {
            project: parsed.globals.root_name().to_string(),
            profile: Some(target.profile.clone()),
            target: target.name.clone(),
            database: target.database.clone(),
            schema: target.schema.clone(),
        }
    }

    /// On the columns that every format has.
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
    pub name: RelationName,
    pub node: String,
    /// Its kind and columns when it was built.
    pub shape: String,
    pub built_at: Timestamp,
    /// A digest of where the database that holds the record then was.
    pub home: Option<String>,
    /// Whether it had `full_refresh: false`.
    pub is_irreplaceable: bool,
    /// A digest of each variable that had a say in whether and where it was built.
    pub variables: Option<JsonMap>,
}

/// What a record holds as its `home`. A path may have a password in it.
pub fn home(target: &Target, database: &str) -> Option<String> {
    target.identity_of(database).map(|identity| md5_hex(&identity))
}

/// `variable` is spelled as a template reads it: `var('name')` or `env_var('NAME')`.
pub fn digest_of(variable: &str, globals: &Globals) -> String {
    let (function, name) = variable.trim_end_matches("')").split_once("('").unwrap_or_default();
    let value = match function {
        "env_var" => std::env::var(name).ok(),
        _ => globals.vars(PackageId::ROOT).get(name).map(|value| value.repr()),
    };
    md5_hex(&format!("{value:?}"))
}

fn variables_behind(node: &Node, globals: &Globals) -> JsonMap {
    const DECIDING: [ConfigKey; 7] = [
        ConfigKey::Database,
        ConfigKey::Schema,
        ConfigKey::Alias,
        ConfigKey::TargetDatabase,
        ConfigKey::TargetSchema,
        ConfigKey::Materialized,
        ConfigKey::Enabled,
    ];
    let of_config = DECIDING
        .iter()
        .filter_map(|key| node.config.origin(*key))
        .flat_map(|setting| &setting.inputs);
    let inputs = node.naming_inputs.iter().map(|(_, input)| input).chain(of_config);
    let variables = inputs.filter(|input| **input != Input::Target).map(Input::to_string);
    variables.map(|variable| (variable.clone(), digest_of(&variable, globals).into())).collect()
}

impl Record {
    /// Whether this is its relation's name or its node's, with or without what qualifies it.
    pub fn answers_to(&self, given: &str) -> bool {
        let RelationName { database, schema, name } = &self.name;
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

/// The tables of records that a database has.
struct Stored {
    current: Option<RelationName>,
    first: Option<RelationName>,
}

impl Stored {
    fn in_database(database: &str, session: &Session) -> Result<Stored> {
        let find = |table| {
            session
                .find(&RelationName::new(database, OWN_SCHEMA, table))
                .map(|found| Some(found?.name))
        };
        Ok(Stored { current: find(TABLE)?, first: find(FIRST_TABLE)? })
    }

    /// A query for all their rows, in the current format. An earlier release may have written last.
    fn rows(&self) -> Option<String> {
        let upgraded = |table: &RelationName| {
            format!(
                "select *, null::varchar as profile, null::varchar as home, false as is_irreplaceable, null::varchar as variables from {table}"
            )
        };
        match (&self.current, &self.first) {
            (Some(current), Some(first)) => Some(format!(
                "select {COLUMNS} from {current} union all select {COLUMNS} from ({}) as old anti join {current} as new on {}",
                upgraded(first),
                is_same_record()
            )),
            (Some(current), None) => Some(format!("select {COLUMNS} from {current}")),
            (None, first) => first.as_ref().map(upgraded),
        }
    }
}

/// Whether `old` and `new` have one owner, and one name in any letter case.
fn is_same_record() -> String {
    let identity = |side: &str| {
        format!(
            "[{side}.project, {side}.target, {side}.target_database, {side}.target_schema, lower({side}.database), lower({side}.schema), lower({side}.name)]"
        )
    };
    format!(
        "{} = {} and coalesce(old.profile = new.profile, true)",
        identity("old"),
        identity("new")
    )
}

/// The kind and columns of each of `names` that exists. A view has the columns that it was made with.
pub fn shapes(names: &[RelationName], session: &Session) -> Result<Vec<Option<String>>> {
    let listing = "select database_name, schema_name, table_name, column_name, data_type \
                   from duckdb_columns() where not internal order by column_index";
    shapes_from(listing, names, session)
}

/// `listing` gives a row for each column, in each relation's order.
fn shapes_from(
    listing: &str,
    names: &[RelationName],
    session: &Session,
) -> Result<Vec<Option<String>>> {
    let mut all: HashMap<RelationName, Vec<String>> = HashMap::default();
    for [database, schema, name, column, data_type] in session.query(listing)?.texts() {
        all.entry(RelationName { database, schema, name }.folded())
            .or_default()
            .push(format!("{column} {data_type}"));
    }
    let shape = |name: &RelationName| {
        let columns = all.get(&name.folded()).map(|columns| columns.join(", ")).unwrap_or_default();
        Ok(session.find(name)?.map(|found| format!("{} ({columns})", found.kind.as_str())))
    };
    names.iter().map(shape).collect()
}

/// As `shapes`. Describing a view gives the same answer only while its parents have not changed.
fn shapes_just_built(names: &[RelationName], session: &Session) -> Result<Vec<Option<String>>> {
    // Listing every column costs as much as describing thirty relations, and one in thirty more.
    if names.len() > 30 + session.known_relations() / 30 {
        return shapes(names, session);
    }
    let listing = |name: &RelationName| {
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
    let session = Session::shielded(engine);
    let names: Vec<RelationName> = nodes.iter().map(|node| node.relation()).collect();
    // One text to split costs DuckDB far less to parse than a thousand rows of `values`.
    let rows =
        nodes.iter().zip(shapes_just_built(&names, &session)?).filter_map(|(node, shape)| {
            let is_irreplaceable =
                (node.config.flag(ConfigKey::FullRefresh) == Some(false)).to_string();
            let variables = crate::Json::Object(variables_behind(node, globals)).to_string();
            Some(
                [
                    &*node.database,
                    &node.schema,
                    &node.alias,
                    &node.id,
                    &shape?,
                    &is_irreplaceable,
                    &variables,
                ]
                .join("\u{1f}"),
            )
        });
    let rows = rows.collect::<Vec<_>>().join("\u{1e}");
    if rows.is_empty() {
        return Ok(());
    }
    let settings = &globals.project.settings;
    let role = if settings.is_protected(&target.name) {
        PROTECTED
    } else {
        settings.role(&target.name).name()
    };
    let home = home(target, &target.database).unwrap_or_default();
    let [rows, project, profile, name, database, schema] = [
        &rows,
        &**globals.root_name(),
        &target.profile,
        &target.name,
        &target.database,
        &target.schema,
    ]
    .map(literal);
    let new = format!(
        "select {project} as project, {name} as target, {database} as target_database, {schema} as target_schema, '{role}' as role, \
         part[1] as database, part[2] as schema, part[3] as name, part[4] as unique_id, part[5] as shape, {} as built_at_us, \
         {profile} as profile, '{home}' as home, part[6] = 'true' as is_irreplaceable, part[7] as variables \
         from (select string_split(unnest(string_split({rows}, chr(30))), chr(31)) as part)",
        Timestamp::now().as_microsecond(),
    );
    let (stored, table) = (
        Stored::in_database(&target.database, &session)?,
        RelationName::new(&target.database, OWN_SCHEMA, TABLE),
    );
    let script = match stored.rows() {
        // Made anew, since DuckDB keeps the space of deleted rows in so small a table.
        Some(old) => format!(
            "create or replace table {table} as with new as materialized ({new}) from new union all from ({old}) as old anti join new on {}",
            is_same_record()
        ),
        None => format!(
            "begin; create schema if not exists {}.{OWN_SCHEMA}; create table {table} as {new}; commit",
            identifier(&target.database)
        ),
    };
    let script = stored
        .first
        .map_or(script.clone(), |first| format!("begin; {script}; drop table {first}; commit"));
    session.execute(&script).map(drop)
}

/// All of them, or an error if a later release keeps some that this one cannot read.
pub fn read(database: &str, session: &Session) -> Result<Vec<Record>> {
    let tables = session.list(&format!(
        "lower(database_name) = lower({}) and schema_name = '{OWN_SCHEMA}'",
        literal(database)
    ))?;
    for table in
        tables.iter().map(|found| &found.name).filter(|table| table.name.starts_with("built_v"))
    {
        if table.name != FIRST_TABLE && (table.name != TABLE || !has_our_columns(table, session)) {
            bail!(
                "{table} was written by a newer pintail, and this one cannot tell what is safe to drop"
            );
        }
    }
    read_known(database, None, session)
}

fn has_our_columns(table: &RelationName, session: &Session) -> bool {
    session.describe(&format!("select {COLUMNS} from {table}")).is_ok()
}

/// Those in the formats that this release knows, but for the ones of a target named `skipped`.
pub fn read_known(database: &str, skipped: Option<&str>, session: &Session) -> Result<Vec<Record>> {
    let stored = Stored::in_database(database, session)?;
    let Some(rows) = stored.rows() else { return Ok(Vec::new()) };
    let is_wanted = skipped.map_or("true".to_owned(), |target| {
        format!("target != {} or role = '{PROTECTED}'", literal(target))
    });
    let rows = match session.query(&format!("from ({rows}) where {is_wanted} order by all")) {
        Err(_) if stored.current.is_some_and(|table| !has_our_columns(&table, session)) => {
            return Ok(Vec::new());
        }
        rows => rows?,
    };
    let record = |row: &Vec<Value>| {
        let text = |at: usize| row[at].to_string();
        let optional = |at: usize| row[at].as_str().map(String::from);
        let built_at = row[10].as_i64().and_then(|micros| Timestamp::from_microsecond(micros).ok());
        Record {
            owner: Owner {
                project: text(0),
                profile: optional(11),
                target: text(1),
                database: text(2),
                schema: text(3),
            },
            role: text(4),
            name: RelationName { database: text(5), schema: text(6), name: text(7) },
            node: text(8),
            shape: text(9),
            built_at: built_at.unwrap_or(Timestamp::MAX),
            home: optional(12),
            is_irreplaceable: row[13].is_true(),
            variables: optional(14).and_then(|json| serde_json::from_str(&json).ok()),
        }
    };
    Ok(rows.rows.iter().map(record).collect())
}

pub fn forget(database: &str, records: &[&Record], session: &Session) -> Result<()> {
    let stored = Stored::in_database(database, session)?;
    let mut script = String::from("begin;");
    for Record { owner, name, .. } in records {
        let [database, schema, name] =
            [&name.database, &name.schema, &name.name].map(|part| literal(part));
        let is_it = format!(
            "{} and database = {database} and schema = {schema} and name = {name}",
            owner.condition()
        );
        let profile = literal(owner.profile.as_deref().unwrap_or_default());
        script
            .extend(stored.first.iter().map(|table| format!("delete from {table} where {is_it};")));
        script.extend(stored.current.iter().map(|table| {
            format!("delete from {table} where {is_it} and coalesce(profile = {profile}, true);")
        }));
    }
    session.execute(&(script + "commit")).map(drop)
}

//! How a relation differs from another target's, worked out by DuckDB in one pass over both.

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::driver::Sample;
use crate::engine::{Column, Difference, Session};
use crate::jinja::Value;
use crate::sql::{RelationName, identifier};

const SAMPLES: usize = 3;

pub fn diff(
    ours: &RelationName,
    theirs: &RelationName,
    key: &[String],
    session: &Session,
) -> Result<Difference> {
    let (new, old) = (session.describe(&ours.to_string())?, session.describe(&theirs.to_string())?);
    let namesake = |columns: &[Column], name: &str| {
        columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)).cloned()
    };
    let shared: Vec<(Column, Column)> = new
        .iter()
        .filter_map(|column| Some((namesake(&old, &column.name)?, column.clone())))
        .collect();
    let in_both = |name: &String| {
        let found = shared
            .iter()
            .position(|(_, column)| column.name.eq_ignore_ascii_case(&crate::sql::unquoted(name)));
        found.ok_or_else(|| {
            Diagnostic::error(format!("the key `{name}` is not a column on both sides"))
                .hint("name one with --key")
                .suggest(name, shared.iter().map(|(_, c)| &c.name))
        })
    };
    let key = key.iter().map(in_both).collect::<Result<Vec<usize>>>()?;
    let mut difference = Difference {
        columns_added: new
            .iter()
            .filter(|column| namesake(&old, &column.name).is_none())
            .cloned()
            .collect(),
        columns_removed: old
            .iter()
            .filter(|column| namesake(&new, &column.name).is_none())
            .cloned()
            .collect(),
        columns_retyped: shared
            .iter()
            .filter(|(old, new)| old.data_type != new.data_type)
            .cloned()
            .collect(),
        key: key.iter().map(|at| shared[*at].1.name.clone()).collect(),
        compared: shared.iter().map(|(_, column)| column.name.clone()).collect(),
        ..Difference::default()
    };
    if shared.is_empty() {
        let counts = session.query(&format!(
            "select (select count(*) from {ours}), (select count(*) from {theirs})"
        ))?;
        [difference.rows_added, difference.rows_removed] =
            [0, 1].map(|at| counts.rows[0][at].as_i64().unwrap_or(0));
        return Ok(difference);
    }
    let common = |(at, (old, new)): (usize, &(Column, Column))| {
        Ok(format!("{} as c{at}", in_common_type(old, new, session)?))
    };
    let columns = shared.iter().enumerate().map(common).collect::<Result<Vec<_>>>()?.join(", ");
    let sides = format!(
        "with new as not materialized (select true as here, {columns} from {ours}), old as not materialized (select true as here, {columns} from {theirs})"
    );
    let query = if key.is_empty() { whole_rows(shared.len()) } else { by_key(&key, shared.len()) };
    let found = session.query(&format!("{sides} {query}"))?.rows.pop().unwrap_or_default();
    let [added, removed, changed, repeats] =
        [0, 1, 2, 3].map(|at| found.get(at).and_then(Value::as_i64).unwrap_or(0));
    if repeats != 0 {
        let error = Diagnostic::error(format!(
            "rows repeat the key ({}), so they cannot be paired",
            difference.key.join(", ")
        ));
        return Err(error.hint("give --key columns that are unique together"));
    }
    (difference.rows_added, difference.rows_removed, difference.rows_changed) =
        (added, removed, changed);
    let cells = |sample: &Value, side: &str| {
        Some(sample.attr(side)?.entries()?.into_iter().map(|(_, cell)| cell).collect())
    };
    let samples = found.iter().skip(4).filter_map(|samples| samples.items().ok()).flatten();
    difference.samples = samples
        .map(|sample| Sample { before: cells(&sample, "before"), after: cells(&sample, "after") })
        .collect();
    Ok(difference)
}

/// The column, cast to a type that holds both sides' values.
fn in_common_type(old: &Column, new: &Column, session: &Session) -> Result<String> {
    let name = identifier(&new.name);
    if old.data_type == new.data_type {
        return Ok(name);
    }
    let is_floating = |column: &&Column| matches!(&*column.data_type, "FLOAT" | "DOUBLE");
    let is_exact = |column: &&Column| {
        ["INT", "INTEGER"].iter().any(|ending| column.data_type.ends_with(ending))
            || (column.data_type.starts_with("DECIMAL") && column.data_type.ends_with(')'))
    };
    // No number holds both. Text does: a double's where that loses nothing, and otherwise its own.
    if let Some(exact) =
        [old, new].into_iter().find(is_exact).filter(|_| [old, new].iter().any(is_floating))
    {
        let (own, kind) = (format!("{name}::varchar"), &exact.data_type);
        // Adding zero takes the sign from a negative one.
        let double = format!("({own}::double + 0::double)::varchar");
        return Ok(format!(
            "if(try_cast({double} as {kind}) is not distinct from try_cast({own} as {kind}), {double}, {own})"
        ));
    }
    let both = session.describe(&format!(
        "select null::{} union all select null::{}",
        old.data_type, new.data_type
    ));
    Ok(format!(
        "cast({name} as {})",
        both.ok()
            .and_then(|mut both| both.pop())
            .map_or("varchar".into(), |column| column.data_type)
    ))
}

fn packed(side: &str, width: usize) -> String {
    format!(
        "struct_pack({})",
        (0..width).map(|at| format!("c{at} := {side}.c{at}")).collect::<Vec<_>>().join(", ")
    )
}

fn by_key(key: &[usize], width: usize) -> String {
    let same = |at: &usize| format!("new.c{at} is not distinct from old.c{at}");
    let on = key.iter().map(same).collect::<Vec<_>>().join(" and ");
    let others: Vec<usize> = (0..width).filter(|at| !key.contains(at)).collect();
    let unchanged =
        others.iter().map(same).chain(["true".into()]).collect::<Vec<_>>().join(" and ");
    let (before, after) = (packed("old", width), packed("new", width));
    let [added, removed, changed] = [
        "old.here is null".into(),
        "new.here is null".into(),
        format!("new.here and old.here and not ({unchanged})"),
    ]
    .map(|when: String| format!("filter ({when})"));
    // A repeated key pairs some row twice, so the join has more rows of that side than the side has.
    format!(
        "select count(*) {added}, count(*) {removed}, count(*) {changed}, \
         count(new.here) + count(old.here) - (select count(*) from new) - (select count(*) from old), \
         min({{'after': {after}}}, {SAMPLES}) {added}, min({{'before': {before}}}, {SAMPLES}) {removed}, \
         min({{'before': {before}, 'after': {after}}}, {SAMPLES}) {changed} from new full join old on {on}"
    )
}

fn whole_rows(width: usize) -> String {
    let row = packed("tally", width);
    format!(
        "select sum(surplus) filter (surplus > 0), -sum(surplus) filter (surplus < 0), 0, 0, \
         min({{'after': {row}}}, {SAMPLES}) filter (surplus > 0), min({{'before': {row}}}, {SAMPLES}) filter (surplus < 0) \
         from (select * exclude (sign), sum(sign) as surplus from (select *, 1 as sign from new union all select *, -1 from old) \
         group by all having surplus != 0) as tally"
    )
}

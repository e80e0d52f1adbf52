//! How a relation differs from another target's, worked out by DuckDB in one pass over both.

use crate::HashMap;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::driver::Sample;
use crate::engine::{Column, Difference, Session};
use crate::jinja::Value;
use crate::sql::{RelationName, identifier, unquoted};

const SAMPLES: usize = 3;

// What became of a row. Samples are shown in this order.
const ADDED: i64 = 0;
const REMOVED: i64 = 1;
const CHANGED: i64 = 2;
const UNCHANGED: i64 = 3;

pub fn diff(
    ours: &RelationName,
    theirs: &RelationName,
    key: &[String],
    session: &Session,
) -> Result<Difference> {
    let new = session.describe(&ours.to_string())?;
    let old = session.describe(&theirs.to_string())?;
    let (mut difference, shared) = compare_columns(&old, &new);
    let key = key.iter().map(|name| position_of_key(name, &difference.compared));
    let key = key.collect::<Result<Vec<usize>>>()?;
    difference.key = key.iter().map(|at| difference.compared[*at].clone()).collect();
    if shared.is_empty() {
        let counts = session.query(&format!(
            "select (select count(*) from {ours}), (select count(*) from {theirs})"
        ))?;
        [difference.rows_added, difference.rows_removed] =
            [0, 1].map(|at| counts.rows[0][at].as_i64().unwrap_or(0));
        return Ok(difference);
    }
    let mut columns = Vec::new();
    for (at, (old, new)) in shared.iter().enumerate() {
        columns.push(format!("{} as c{at}", in_common_type(old, new, session)?));
    }
    let of_new = columns.join(", ");
    if !key.is_empty() {
        // To DuckDB's planner, all comparisons of two columns in the same position hash alike.
        columns.reverse();
    }
    let of_old = columns.join(", ");
    let sides = format!(
        "with new as not materialized (select true as here, {of_new} from {ours}), old as not materialized (select true as here, {of_old} from {theirs})"
    );
    let query = if key.is_empty() { whole_rows(shared.len()) } else { by_key(&key, shared.len()) };
    let tallies = session.query(&format!("{sides} {query}"))?.rows;
    let mut tallies: Vec<Tally> = tallies.iter().map(|row| Tally::of(row)).collect();
    if !key.is_empty() && repeats_a_key(&tallies) {
        let error = Diagnostic::error(format!(
            "rows repeat the key ({}), so they cannot be paired",
            difference.key.join(", ")
        ));
        return Err(error.hint("give --key columns that are unique together"));
    }
    tallies.sort_by_key(|tally| tally.outcome);
    for tally in tallies {
        match tally.outcome {
            ADDED => difference.rows_added = tally.rows,
            REMOVED => difference.rows_removed = tally.rows,
            CHANGED => difference.rows_changed = tally.rows,
            _ => {}
        }
        difference.samples.extend(tally.samples);
    }
    Ok(difference)
}

/// How the columns differ, and those that both sides have: each as it was, and as it is.
fn compare_columns<'c>(
    old: &'c [Column],
    new: &'c [Column],
) -> (Difference, Vec<(&'c Column, &'c Column)>) {
    let folded = |column: &Column| column.name.to_ascii_lowercase();
    let mut unmatched: HashMap<String, &Column> = old.iter().map(|it| (folded(it), it)).collect();
    let mut difference = Difference::default();
    let mut shared = Vec::new();
    for new in new {
        let Some(old) = unmatched.remove(&folded(new)) else {
            difference.columns_added.push(new.clone());
            continue;
        };
        if old.data_type != new.data_type {
            difference.columns_retyped.push((old.clone(), new.clone()));
        }
        difference.compared.push(new.name.clone());
        shared.push((old, new));
    }
    difference.columns_removed =
        old.iter().filter(|old| unmatched.contains_key(&folded(old))).cloned().collect();
    (difference, shared)
}

fn position_of_key(name: &str, compared: &[String]) -> Result<usize> {
    let wanted = unquoted(name);
    compared.iter().position(|column| column.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        Diagnostic::error(format!("the key `{name}` is not a column on both sides"))
            .hint("name one with --key")
            .suggest(name, compared)
    })
}

/// The rows with one outcome. Both queries group by that, since each aggregate with a `filter` of its
/// own reserves memory for the inputs of all the others.
struct Tally {
    outcome: i64,
    rows: i64,
    samples: Vec<Sample>,
    /// How many rows the two sides have together, where rows are paired.
    rows_of_both: i64,
}

impl Tally {
    fn of(row: &[Value]) -> Tally {
        let number = |at: usize| row.get(at).and_then(Value::as_i64).unwrap_or(0);
        let outcome = number(0);
        let cells = |side: Option<&Value>| side.and_then(|side| side.items().ok());
        let sample = |sides: &Value| {
            let sides = sides.items().unwrap_or_default();
            Sample {
                before: if outcome == ADDED { None } else { cells(sides.first()) },
                after: if outcome == REMOVED { None } else { cells(sides.last()) },
            }
        };
        let samples = row.get(2).and_then(|samples| samples.items().ok()).unwrap_or_default();
        Tally {
            outcome,
            rows: number(1),
            samples: samples.iter().map(sample).collect(),
            rows_of_both: number(3),
        }
    }
}

/// A repeated key pairs some row twice, so the join has more rows of the sides than they have.
fn repeats_a_key(tallies: &[Tally]) -> bool {
    let sides = |tally: &Tally| if matches!(tally.outcome, ADDED | REMOVED) { 1 } else { 2 };
    let joined: i64 = tallies.iter().map(|tally| tally.rows * sides(tally)).sum();
    tallies.iter().any(|tally| tally.rows_of_both != joined)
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
    if let Some(exact) = [old, new].into_iter().find(is_exact)
        && [old, new].iter().any(is_floating)
    {
        let own = format!("{name}::varchar");
        let kind = &exact.data_type;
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
    let cells: Vec<String> = (0..width).map(|at| format!("{side}.c{at}")).collect();
    format!("row({})", cells.join(", "))
}

fn by_key(key: &[usize], width: usize) -> String {
    let same = |at: &usize| format!("new.c{at} is not distinct from old.c{at}");
    let on = key.iter().map(same).collect::<Vec<_>>().join(" and ");
    let others: Vec<usize> = (0..width).filter(|at| !key.contains(at)).collect();
    let unchanged =
        others.iter().map(same).chain(["true".into()]).collect::<Vec<_>>().join(" and ");
    let [before, after] = ["old", "new"].map(|side| packed(side, width));
    format!(
        "select outcome, count(*), min(sides, {SAMPLES}) filter (outcome != {UNCHANGED}), \
         (select count(*) from new) + (select count(*) from old) \
         from (select case when old.here is null then {ADDED} when new.here is null then {REMOVED} \
         when {unchanged} then {UNCHANGED} else {CHANGED} end as outcome, row({before}, {after}) as sides \
         from new full join old on {on}) group by outcome"
    )
}

fn whole_rows(width: usize) -> String {
    let row = packed("tally", width);
    format!(
        "select if(surplus > 0, {ADDED}, {REMOVED}) as outcome, sum(abs(surplus)), min(row({row}), {SAMPLES}) \
         from (select * exclude (sign), sum(sign) as surplus from (select *, 1 as sign from new union all select *, -1 from old) \
         group by all having surplus != 0) as tally group by outcome"
    )
}

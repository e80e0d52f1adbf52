//! How a table differs after a second run, apart from the columns that hold the time of the run.

use jiff::Timestamp;

use crate::diagnostic::Result;
use crate::engine::{Column, Drift, Session};
use crate::sql::{RelationName, identifier};

/// `started` is when the first run began.
pub fn between(
    before: &RelationName,
    after: &RelationName,
    started: Timestamp,
    session: &Session,
) -> Result<Option<Drift>> {
    let count = |rows: &str| -> Result<usize> {
        let count = session.query(&format!("select count(*) from {rows}"))?.scalar().as_i64();
        Ok(count.and_then(|count| usize::try_from(count).ok()).unwrap_or(0))
    };
    let (old_count, new_count) = (count(&before.to_string())?, count(&after.to_string())?);
    if old_count != new_count {
        return Ok(Some(Drift::Count(old_count, new_count)));
    }
    let rows_only_in = |one: &RelationName, other: &RelationName, columns: &[&Column]| {
        let listed = columns.iter().map(|column| comparable(column)).collect::<Vec<_>>().join(", ");
        format!("(select {listed} from {one} except all select {listed} from {other})")
    };
    let new_rows = |columns: &[&Column]| rows_only_in(after, before, columns);
    let old_columns = session.describe(&before.to_string())?;
    let columns = session.describe(&after.to_string())?;
    let columns: Vec<&Column> =
        columns.iter().filter(|new| old_columns.iter().any(|old| old.name == new.name)).collect();
    if columns.is_empty() || count(&new_rows(&columns))? == 0 {
        return Ok(None);
    }
    let mut compared = Vec::new();
    let mut changed = Vec::new();
    for column in columns {
        let values = format!(
            "({} union all {}) as changed(value)",
            new_rows(&[column]),
            rows_only_in(before, after, &[column])
        );
        if count(&values)? == 0 {
            compared.push(column);
        } else if count(&format!(
            "{values} where ({}) is not true",
            is_time_of_run(column, started)
        ))? > 0
        {
            compared.push(column);
            changed.push(column.name.clone());
        }
    }
    let rows = if compared.is_empty() { 0 } else { count(&new_rows(&compared))? };
    // Values that only changed places show in no single column.
    if changed.is_empty() {
        changed.extend(compared.iter().map(|column| column.name.clone()));
    }
    Ok((rows > 0).then_some(Drift::Values(rows, changed)))
}

/// A sum of floating-point numbers differs in its last digits with the order of its rows.
fn comparable(column: &Column) -> String {
    let name = identifier(&column.name);
    match column.data_type.as_str() {
        "DOUBLE" => format!("if({name} = trunc({name}), {name}::varchar, printf('%.10e', {name}))"),
        "FLOAT" => format!("if({name} = trunc({name}), {name}::varchar, printf('%.5e', {name}))"),
        _ => name,
    }
}

/// A condition on `value`: a time of this run in any time zone, or a count of seconds or their parts since 1970.
fn is_time_of_run(column: &Column, started: Timestamp) -> String {
    const QUARTER_HOUR: i64 = 900;
    // From the start of that minute, for a time that was cut to one.
    let (first, last) = (started.as_second() / 60 * 60, Timestamp::now().as_second() + 1);
    let is_now_somewhere = |seconds: &str| {
        format!(
            "(abs({seconds} - {first}) < 86400 and ({seconds} - {first} + 86400) % {QUARTER_HOUR} <= {})",
            last - first
        )
    };
    let as_moment = is_now_somewhere("epoch(try_cast(value::varchar as timestamp))");
    let as_number = ["1", "1e3", "1e6", "1e9"].map(|unit| {
        format!("try_cast(value::varchar as double) / {unit} between {first} and {last}")
    });
    let today = started.strftime("%Y-?%m-?%d");
    match column.data_type.as_str() {
        "TIME" | "TIME WITH TIME ZONE" => {
            format!(
                "(epoch(value::time) - {} + {QUARTER_HOUR}) % {QUARTER_HOUR} <= {}",
                first % QUARTER_HOUR,
                last - first
            )
        }
        // Most likely an age, which grows with the clock.
        "INTERVAL" => "true".to_owned(),
        kind if kind.starts_with("TIMESTAMP") || kind == "DATE" => as_moment,
        _ => format!(
            "{as_moment} or regexp_matches(value::varchar, '{today}') or {}",
            as_number.join(" or ")
        ),
    }
}

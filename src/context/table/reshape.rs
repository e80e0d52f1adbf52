//! The methods that make a table from another.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Keyed, Method, Table, at_index, nulls_last};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{self, Args, Interpreter, Order, Value};

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "select" => |table, _, args| {
            let [key] = args.exactly("select", ["key"])?;
            Ok(table.with_columns(&table.positions(&key)?))
        },
        "exclude" => exclude,
        "rename" => rename,
        "limit" => limit,
        "where" => |table, vm, args| {
            let [test] = args.exactly("where", ["test"])?;
            let passes = table.keys(vm, &test)?;
            let rows = table.cells().zip(passes).filter(|(_, passes)| passes.is_true());
            Ok(table.keeping(rows.map(|(row, _)| row)))
        },
        "find" => find,
        "order_by" => order_by,
        "group_by" => group_by,
        "distinct" => distinct,
        "join" => join,
        "merge" => merge,
        _ => return None,
    })
}

/// One name or position, or a list of them.
fn each(key: &Value) -> Result<Vec<Value>> {
    if is_single(key) { Ok(vec![key.clone()]) } else { key.items() }
}

fn is_single(key: &Value) -> bool {
    key.as_str().is_some() || key.is_number()
}

fn is_macro(key: &Value) -> bool {
    matches!(key, Value::Object(object) if object.is_callable())
}

/// The numbers of the rows that have each key, in the order in which the keys first appear.
fn grouped(keys: Vec<Value>) -> IndexMap<Value, Vec<usize>> {
    let mut groups = IndexMap::<Value, Vec<usize>>::new();
    for (number, key) in keys.into_iter().enumerate() {
        groups.entry(key).or_default().push(number);
    }
    groups
}

impl Table {
    fn of_value(value: &Value) -> Result<&Table> {
        let error = || Diagnostic::error(format!("expected a table, but got {}", value.repr()));
        value.downcast().ok_or_else(error)
    }

    fn position(&self, key: &Value) -> Result<usize> {
        let name = key.as_i64().and_then(|index| at_index(&self.names, index));
        (self.names.iter().position(|known| known == name.as_ref().unwrap_or(key)))
            .ok_or_else(|| Diagnostic::error(format!("the table has no column {}", key.repr())))
    }

    fn positions(&self, key: &Value) -> Result<Vec<usize>> {
        each(key)?.iter().map(|name| self.position(name)).collect()
    }

    /// For each row, its cell in a column, its cells in several, or what a macro makes of it.
    pub(super) fn keys(&self, vm: &mut Interpreter, key: &Value) -> Result<Vec<Value>> {
        if is_macro(key) {
            return self.rows.iter().map(|row| vm.call(key, Args::of([row.clone()]))).collect();
        }
        let positions = self.positions(key)?;
        let key_of = |row: &[Value]| match positions[..] {
            [only] if is_single(key) => row[only].clone(),
            _ => Value::tuple(pick(row, &positions)),
        };
        Ok(self.cells().map(key_of).collect())
    }

    fn with_columns(&self, positions: &[usize]) -> Value {
        Table::with_rows(pick(&self.names, positions), self.cells().map(|row| pick(row, positions)))
    }

    /// A table with the same columns.
    fn keeping<'r>(&self, rows: impl IntoIterator<Item = &'r [Value]>) -> Value {
        Table::with_rows(self.names.to_vec(), rows.into_iter().map(<[Value]>::to_vec))
    }
}

fn pick(row: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|at| row[*at].clone()).collect()
}

fn exclude(table: &Table, _: &mut Interpreter, args: Args) -> Result<Value> {
    let [key] = args.exactly("exclude", ["key"])?;
    let excluded = each(&key)?;
    let kept = (0..table.names.len()).filter(|at| !excluded.contains(&table.names[*at]));
    Ok(table.with_columns(&kept.collect::<Vec<_>>()))
}

/// By a dict from old names to new, or by a list in the order of the columns.
fn rename(table: &Table, _: &mut Interpreter, args: Args) -> Result<Value> {
    let [names] = args.or_none("rename", 0, ["column_names"])?;
    let mut renamed = table.names.to_vec();
    if let Some(new_names) = names.as_dict() {
        for name in &mut renamed {
            if let Some(new) = new_names.get(&name.to_string()) {
                *name = new;
            }
        }
    } else if !names.is_none() {
        renamed.iter_mut().zip(names.items()?).for_each(|(name, new)| *name = new);
    }
    Ok(Table::with_rows(renamed, table.cells().map(<[Value]>::to_vec)))
}

fn limit(table: &Table, _: &mut Interpreter, args: Args) -> Result<Value> {
    let mut bounds = args.or_none("limit", 0, ["start_or_stop", "stop", "step"])?;
    if !bounds[1].is_true() && !bounds[2].is_true() {
        bounds = [Value::None, bounds[0].clone(), Value::None];
    }
    let rows = jinja::slice(&Value::Tuple(table.rows.clone()), &bounds)?.items()?;
    let names = table.names.clone();
    Ok(Value::object(Table { names, rows: rows.into(), columns: Default::default() }))
}

fn find(table: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [test] = args.exactly("find", ["test"])?;
    for row in table.rows.iter() {
        if vm.call(&test, Args::of([row.clone()]))?.is_true() {
            return Ok(row.clone());
        }
    }
    Ok(Value::None)
}

fn order_by(table: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [key, reverse] = args.or_none("order_by", 1, ["key", "reverse"])?;
    let rows = table.cells().zip(table.keys(vm, &key)?).collect();
    let sorted = jinja::sort_by_key(rows, Order::descending_if(reverse.is_true()), |(_, key)| {
        Ok(match key {
            Value::Tuple(cells) => Value::tuple(cells.iter().map(nulls_last)),
            cell => nulls_last(cell),
        })
    })?;
    Ok(table.keeping(sorted.into_iter().map(|(row, _)| row)))
}

fn group_by(table: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    // Only `aggregate`, which is lacking, would show the key's name.
    let [key, _] = args.or_none("group_by", 1, ["key", "key_name"])?;
    let rows: Vec<_> = table.cells().collect();
    let groups = grouped(table.keys(vm, &key)?);
    let tables = groups.values().map(|numbers| table.keeping(numbers.iter().map(|n| rows[*n])));
    let keys = groups.keys().cloned().collect();
    Ok(Value::object(Keyed { keys, values: tables.collect(), name: None }))
}

fn distinct(table: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [key] = args.or_none("distinct", 0, ["key"])?;
    let key = if key.is_none() { Value::Tuple(Arc::clone(&table.names)) } else { key };
    let rows: Vec<_> = table.cells().collect();
    Ok(table.keeping(grouped(table.keys(vm, &key)?).values().map(|numbers| rows[numbers[0]])))
}

/// A left join, unless it is told otherwise. Without keys, rows are paired by their numbers.
fn join(left: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let names =
        ["right_table", "left_key", "right_key", "inner", "full_outer", "require_match", "columns"];
    let [right, left_key, right_key, inner, full_outer, require_match, columns] =
        args.or_none("join", 1, names)?;
    if inner.is_true() && full_outer.is_true() {
        bail!("a join cannot be both `inner` and `full_outer`");
    }
    let right = Table::of_value(&right)?;
    let right_key = if right_key.is_none() { &left_key } else { &right_key };
    let mut keys_of = |table: &Table, key| match left_key {
        Value::None => Ok((0..table.rows.len()).map(Value::from).collect()),
        _ => table.keys(vm, key),
    };
    let (left_keys, right_keys) = (keys_of(left, &left_key)?, keys_of(right, right_key)?);

    let mut added: Vec<_> = (0..right.names.len()).collect();
    if !full_outer.is_true() && !columns.is_none() {
        let wanted = each(&columns)?;
        added.retain(|at| wanted.contains(&right.names[*at]));
    } else if !full_outer.is_true() && !left_key.is_none() && !is_macro(right_key) {
        let repeated = right.positions(right_key)?;
        added.retain(|at| !repeated.contains(at));
    }

    let right_rows: Vec<_> = right.cells().map(|row| pick(row, &added)).collect();
    let partners = grouped(right_keys);
    let mut is_paired = vec![false; right_rows.len()];
    let mut rows = Vec::new();
    for (row, key) in left.cells().zip(&left_keys) {
        jinja::check_memory()?;
        match partners.get(key) {
            Some(numbers) => {
                for number in numbers {
                    is_paired[*number] = true;
                    rows.push([row, &right_rows[*number]].concat());
                }
            }
            None if require_match.is_true() => bail!("no row on the right has the key {key:?}"),
            None if inner.is_true() => {}
            None => rows.push([row, &vec![Value::None; added.len()]].concat()),
        }
    }
    if full_outer.is_true() {
        let alone = right_rows.into_iter().zip(is_paired).filter(|(_, is_paired)| !is_paired);
        rows.extend(alone.map(|(row, _)| [vec![Value::None; left.names.len()], row].concat()));
    }
    let distinguished =
        |name: Value| if left.names.contains(&name) { format!("{name}2").into() } else { name };
    let added_names = pick(&right.names, &added).into_iter().map(distinguished);
    Ok(Table::with_rows(left.names.iter().cloned().chain(added_names).collect(), rows.into_iter()))
}

/// A class method: it stacks the tables that it is given, and not the one that it is called on.
fn merge(_: &Table, _: &mut Interpreter, args: Args) -> Result<Value> {
    let [tables] = args.exactly("merge", ["tables"])?;
    let tables = tables.items()?;
    let tables = tables.iter().map(Table::of_value).collect::<Result<Vec<_>>>()?;
    let names = tables.iter().flat_map(|table| table.names.iter().cloned()).collect();
    let names: Vec<_> = grouped(names).into_keys().collect();
    let mut rows = Vec::new();
    for row in
        tables.iter().flat_map(|table| table.rows.iter()).filter_map(Value::downcast::<Keyed>)
    {
        jinja::check_memory()?;
        rows.push(names.iter().map(|name| row.by_key(name).unwrap_or_default()).collect());
    }
    Ok(Table::with_rows(names, rows.into_iter()))
}

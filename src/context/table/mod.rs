//! A query's result as dbt gives it to templates: an agate table, with rows and columns that
//! answer to positions and to names.

mod output;
mod reshape;

use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Rows;
use crate::jinja::{self, Args, Interpreter, Keys, Object, Order, Value};
use crate::{HashSet, Json, bail};

type Method = fn(&Table, &mut Interpreter, Args) -> Result<Value>;

fn method(name: &str) -> Option<Method> {
    reshape::method(name).or_else(|| output::method(name))
}

pub(super) struct Table {
    names: Arc<[Value]>,
    rows: Arc<[Value]>,
    /// Made at first use and kept, since templates ask for them inside loops.
    columns: OnceLock<Arc<[Value]>>,
}

impl Table {
    pub fn of(result: Rows) -> Value {
        let mut names: Vec<Value> = Vec::new();
        let mut taken = HashSet::default();
        for name in &result.names {
            let mut spellings =
                std::iter::once(name.clone()).chain((2..).map(|n| format!("{name}_{n}")));
            names
                .extend(spellings.find(|spelling| taken.insert(spelling.clone())).map(Value::from));
        }
        Table::with_rows(
            names,
            result.rows.into_iter().map(|row| row.into_iter().map(as_agate).collect()),
        )
    }

    fn with_rows(names: Vec<Value>, rows: impl Iterator<Item = Vec<Value>>) -> Value {
        Value::object(Table::new(names, rows))
    }

    fn new(names: Vec<Value>, rows: impl Iterator<Item = Vec<Value>>) -> Table {
        let names: Arc<[Value]> = names.into();
        let rows = rows.map(|cells| {
            Value::object(Keyed { keys: names.clone(), values: cells.into(), name: None })
        });
        Table { rows: rows.collect(), names, columns: OnceLock::new() }
    }

    fn cells(&self) -> impl Iterator<Item = &[Value]> {
        self.rows.iter().filter_map(|row| Some(&*row.downcast::<Keyed>()?.values))
    }

    fn columns(&self) -> &Arc<[Value]> {
        let column = |(at, name): (usize, &Value)| {
            let values = self.cells().map(|row| row[at].clone()).collect();
            Value::object(Keyed { keys: Arc::new([]), values, name: Some(name.clone()) })
        };
        self.columns.get_or_init(|| self.names.iter().enumerate().map(column).collect())
    }
}

/// agate has no floats, no times of day, no intervals and no nested values.
fn as_agate(cell: Value) -> Value {
    match &cell {
        Value::Float(_) => Value::decimal(&cell.to_string()),
        Value::List(_) | Value::Dict(_) => {
            let json = jinja::to_json_text(&with_floats(&cell), Keys::AsGiven);
            json.unwrap_or_else(|_| cell.to_string()).into()
        }
        Value::Object(_) if matches!(cell.type_name(), "time" | "timedelta") => {
            cell.to_string().into()
        }
        _ => cell,
    }
}

/// dbt writes the decimals of a nested value as floats. One that would lose digits is kept.
fn with_floats(value: &Value) -> Value {
    match value {
        Value::List(items) => items.to_vec().iter().map(with_floats).collect(),
        Value::Dict(fields) => {
            Value::dict(fields.entries().into_iter().map(|(key, field)| (key, with_floats(&field))))
        }
        Value::Decimal(_) => {
            let float = Value::from(value.as_f64());
            if Value::decimal(&float.to_string()) == *value { float } else { value.clone() }
        }
        other => other.clone(),
    }
}

/// Rows under their headings, for a terminal.
pub fn text_table(
    headings: impl IntoIterator<Item = String>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN).set_header(headings).add_rows(rows);
    table.to_string()
}

impl Object for Table {
    fn type_name(&self) -> &'static str {
        "Table"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "column_names" => Some(Value::Tuple(self.names.clone())),
            "column_types" => Some(Value::tuple(
                self.columns().iter().filter_map(Value::downcast).map(Keyed::data_type),
            )),
            "row_names" => Some(Value::None),
            "rows" => Some(Value::object(Keyed {
                keys: Arc::new([]),
                values: self.rows.clone(),
                name: None,
            })),
            "columns" => Some(Value::object(Keyed {
                keys: self.names.clone(),
                values: self.columns().clone(),
                name: None,
            })),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        at_index(&self.rows, key.as_i64()?)
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.rows.to_vec())
    }

    fn len(&self) -> Option<usize> {
        Some(self.rows.len())
    }

    fn has_method(&self, name: &str) -> bool {
        method(name).is_some()
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let Some(method) = method(name) else { bail!("a table has no method `{name}`") };
        method(self, vm, args)
    }

    fn repr(&self) -> String {
        format!("<agate.Table with the columns {}>", Value::Tuple(self.names.clone()).repr())
    }

    fn to_json(&self) -> Option<Json> {
        let record = |row: &[Value]| {
            self.names
                .iter()
                .zip(row)
                .map(|(name, cell)| (name.to_string(), cell.to_json()))
                .collect::<Json>()
        };
        Some(self.cells().map(record).collect())
    }
}

/// A key to sort a cell by.
fn nulls_last(cell: &Value) -> Value {
    Value::tuple([cell.is_none().into(), if cell.is_none() { false.into() } else { cell.clone() }])
}

fn at_index(values: &[Value], index: i64) -> Option<Value> {
    let at = if index < 0 { index + values.len() as i64 } else { index };
    values.get(usize::try_from(at).ok()?).cloned()
}

/// A row, a column, or the sequence of either.
struct Keyed {
    keys: Arc<[Value]>,
    values: Arc<[Value]>,
    /// Of a column.
    name: Option<Value>,
}

impl Keyed {
    fn by_name(&self, name: &str) -> Option<Value> {
        self.values.get(self.keys.iter().position(|known| known.as_str() == Some(name))?).cloned()
    }

    fn by_key(&self, key: &Value) -> Option<Value> {
        self.values.get(self.keys.iter().position(|known| known == key)?).cloned()
    }

    fn data_type(&self) -> Value {
        format!("<agate.data_types.{}>", self.agate_type()).into()
    }

    fn agate_type(&self) -> &'static str {
        match self.values.iter().find(|value| !value.is_none()).map(Value::type_name) {
            Some("int") | None => "Integer",
            Some("Decimal" | "float") => "Number",
            Some("bool") => "Boolean",
            Some("date") => "Date",
            Some("datetime") => "DateTime",
            _ => "Text",
        }
    }
}

impl Object for Keyed {
    fn type_name(&self) -> &'static str {
        "MappedSequence"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match (name, &self.name) {
            ("name", Some(own)) => Some(own.clone()),
            ("data_type", Some(_)) => Some(self.data_type()),
            _ => self.by_name(name),
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        key.as_i64().map_or_else(|| self.by_key(key), |index| at_index(&self.values, index))
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.values.to_vec())
    }

    fn len(&self) -> Option<usize> {
        Some(self.values.len())
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "values" | "keys" | "items" | "get" | "dict" | "index" | "count")
            || (self.name.is_some()
                && matches!(
                    name,
                    "values_distinct"
                        | "values_without_nulls"
                        | "values_sorted"
                        | "values_without_nulls_sorted"
                ))
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let pairs = || self.keys.iter().cloned().zip(self.values.iter().cloned());
        Ok(match name {
            "values" => Value::Tuple(self.values.clone()),
            "keys" => Value::Tuple(self.keys.clone()),
            "items" => Value::tuple(pairs().map(|(key, value)| Value::tuple([key, value]))),
            "dict" => Value::dict(pairs()),
            "values_distinct" => {
                Value::tuple(jinja::set_of(&Value::Tuple(self.values.clone()))?.items()?)
            }
            "values_without_nulls" => {
                Value::tuple(self.values.iter().filter(|value| !value.is_none()).cloned())
            }
            "values_sorted" | "values_without_nulls_sorted" => {
                let mut values = self.values.to_vec();
                values.retain(|value| name == "values_sorted" || !value.is_none());
                jinja::sort_by_key(values, Order::Ascending, |value| Ok(nulls_last(value)))?.into()
            }
            "count" => {
                let [wanted] = args.exactly(name, ["value"])?;
                self.values.iter().filter(|value| **value == wanted).count().into()
            }
            "index" => {
                let [wanted] = args.exactly(name, ["value"])?;
                let missing = || Diagnostic::error(format!("{} is not among them", wanted.repr()));
                self.values.iter().position(|value| *value == wanted).ok_or_else(missing)?.into()
            }
            _ => {
                let [key, default] = args.bind(name, 1, ["key", "default"])?;
                self.item(&key.unwrap_or_default()).or(default).unwrap_or_default()
            }
        })
    }

    fn equals(&self, other: &Value) -> bool {
        other.as_str().is_none() && other.items().is_ok_and(|items| *items == *self.values)
    }

    fn repr(&self) -> String {
        let kind = if self.name.is_some() { "Column" } else { "Row" };
        format!(
            "<agate.{kind}: ({})>",
            self.values.iter().map(Value::repr).collect::<Vec<_>>().join(", ")
        )
    }

    fn to_json(&self) -> Option<Json> {
        Some(self.values.iter().map(Value::to_json).collect())
    }
}

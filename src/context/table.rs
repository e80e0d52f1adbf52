//! A query's result as dbt gives it to templates: an agate table, with rows and columns that
//! answer to positions and to names.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::{is_set, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Admission, Rows};
use crate::jinja::{self, Args, Interpreter, Keys, Object, Order, Value};
use crate::{HashSet, Json};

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
        let names: Arc<[Value]> = names.into();
        let rows = rows.map(|cells| {
            Value::object(Keyed { keys: names.clone(), values: cells.into(), name: None })
        });
        Value::object(Table { rows: rows.collect(), names, columns: OnceLock::new() })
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

    fn position(&self, name: &Value) -> Result<usize> {
        self.names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| Diagnostic::error(format!("the table has no column {}", name.repr())))
    }

    /// Of one name, or of a list of names.
    fn positions(&self, names: &Value) -> Result<Vec<usize>> {
        if names.as_str().is_some() {
            return Ok(vec![self.position(names)?]);
        }
        names.items()?.iter().map(|name| self.position(name)).collect()
    }

    fn with_columns(&self, positions: &[usize]) -> Value {
        let pick = |row: &[Value]| positions.iter().map(|at| row[*at].clone()).collect();
        Table::with_rows(pick(&self.names), self.cells().map(pick))
    }

    /// A table with the same columns.
    fn keeping<'r>(&self, rows: impl IntoIterator<Item = &'r [Value]>) -> Value {
        Table::with_rows(self.names.to_vec(), rows.into_iter().map(<[Value]>::to_vec))
    }

    fn exclude(&self, names: &Value) -> Result<Value> {
        let excluded = self.positions(names)?;
        let kept: Vec<_> = (0..self.names.len()).filter(|at| !excluded.contains(at)).collect();
        Ok(self.with_columns(&kept))
    }

    /// By a dict from old names to new, or by a list in the order of the columns.
    fn rename(&self, names: &Value) -> Result<Value> {
        let mut renamed = self.names.to_vec();
        if let Some(new_names) = names.as_dict() {
            for name in &mut renamed {
                if let Some(new) = new_names.get(&name.to_string()) {
                    *name = new;
                }
            }
        } else {
            renamed.iter_mut().zip(names.items()?).for_each(|(name, new)| *name = new);
        }
        Ok(Table::with_rows(renamed, self.cells().map(<[Value]>::to_vec)))
    }

    /// With one bound or two, as a slice takes them.
    fn limit(&self, first: &Value, second: Option<&Value>) -> Value {
        let bound = |value: &Value| value.as_i64().unwrap_or(0).max(0) as usize;
        match second {
            Some(end) => self.keeping(self.cells().take(bound(end)).skip(bound(first))),
            None => self.keeping(self.cells().take(bound(first))),
        }
    }

    fn order_by(&self, key: &Value, args: Args) -> Result<Value> {
        let key = self.positions(key)?;
        let [_, reverse] = args.bind("order_by", 1, ["key", "reverse"])?;
        let order = Order::descending_if(is_set(reverse));
        let sorted = jinja::sort_by_key(self.cells().collect(), order, |row| {
            Ok(Value::tuple(key.iter().map(|at| nulls_last(&row[*at]))))
        })?;
        Ok(self.keeping(sorted))
    }

    fn group_by(&self, key: &Value) -> Result<Value> {
        let at = self.position(key)?;
        let mut groups: IndexMap<String, Vec<&[Value]>> = IndexMap::new();
        for row in self.cells() {
            groups.entry(row[at].repr()).or_default().push(row);
        }
        let keys = groups.values().map(|rows| rows[0][at].clone()).collect();
        let values = groups.into_values().map(|rows| self.keeping(rows)).collect();
        Ok(Value::object(Keyed { keys, values, name: None }))
    }

    fn distinct(&self, key: &Value) -> Result<Value> {
        let key =
            if key.is_none() { (0..self.names.len()).collect() } else { self.positions(key)? };
        let mut seen = HashSet::default();
        Ok(self.keeping(
            self.cells().filter(|row| {
                seen.insert(Value::tuple(key.iter().map(|at| row[*at].clone())).repr())
            }),
        ))
    }

    fn json_text(&self) -> Result<String> {
        jinja::to_json_text(&Value::from_json(&self.to_json().unwrap_or_default()), Keys::AsGiven)
    }

    fn csv_text(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(&*self.names).chain(self.cells()) {
            writer
                .write_record(texts(row))
                .map_err(|error| Diagnostic::error(error.to_string()))?;
        }
        Ok(String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).trim_end().to_owned())
    }
}

fn texts(row: &[Value]) -> Vec<String> {
    row.iter().map(|cell| text(Some(cell.clone()))).collect()
}

/// Where there is nothing to print to, the text is the result.
fn print(vm: &Interpreter, text: String) -> Value {
    let Some(scope) = vm.host::<Arc<super::Scope>>() else { return text.into() };
    scope.globals.invocation.listener.print(&text);
    Value::None
}

fn write_file(vm: &Interpreter, path: &str, text: &str) -> Result<()> {
    // As a project is parsed, its queries have no rows to write.
    let session = vm.host::<Arc<super::Scope>>().and_then(|scope| scope.session().ok().cloned());
    let Some(session) = session else { return Ok(()) };
    if session.engine().gate.admit_file(path)? == Admission::Skipped {
        return Ok(());
    }
    session.note_lasting_write();
    let path = Path::new(path);
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text))
        .map_err(|error| Diagnostic::io("write", path, &error))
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
        matches!(
            name,
            "print_table"
                | "print_csv"
                | "print_json"
                | "select"
                | "exclude"
                | "rename"
                | "limit"
                | "distinct"
                | "order_by"
                | "group_by"
                | "to_csv"
                | "to_json"
        )
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let first = args
            .positional
            .first()
            .or(args.named.first().map(|(_, value)| value))
            .cloned()
            .unwrap_or_default();
        match name {
            "select" => Ok(self.with_columns(&self.positions(&first)?)),
            "exclude" => self.exclude(&first),
            "rename" => self.rename(&first),
            "limit" => Ok(self.limit(&first, args.positional.get(1))),
            "order_by" => self.order_by(&first, args),
            "group_by" => self.group_by(&first),
            "distinct" => self.distinct(&first),
            "to_json" => write_file(vm, &first.to_text(), &self.json_text()?).map(|()| Value::None),
            "to_csv" => {
                write_file(vm, &first.to_text(), &(self.csv_text()? + "\n")).map(|()| Value::None)
            }
            "print_json" => Ok(print(vm, self.json_text()?)),
            "print_csv" => Ok(print(vm, self.csv_text()?)),
            _ => Ok(print(vm, text_table(texts(&self.names), self.cells().map(texts)))),
        }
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
    fn by_key(&self, key: &str) -> Option<Value> {
        self.values.get(self.keys.iter().position(|known| known.as_str() == Some(key))?).cloned()
    }

    fn data_type(&self) -> Value {
        let name = match self.values.iter().find(|value| !value.is_none()).map(Value::type_name) {
            Some("int") | None => "Integer",
            Some("Decimal" | "float") => "Number",
            Some("bool") => "Boolean",
            Some("date") => "Date",
            Some("datetime") => "DateTime",
            _ => "Text",
        };
        format!("<agate.data_types.{name}>").into()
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
            _ => self.by_key(name),
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        key.as_str().map_or_else(|| at_index(&self.values, key.as_i64()?), |key| self.by_key(key))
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

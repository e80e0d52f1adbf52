//! The methods that print a table or write it to a file.

use std::sync::Arc;

use super::{Keyed, Method, Table};
use crate::bail;
use crate::context::{Scope, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Admission;
use crate::jinja::{self, Args, Interpreter, Keys, Object, Value};
use crate::publish::Sharing;

const ELLIPSIS: &str = "...";

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "print_table" => |table, vm, args| Ok(print(vm, grid(table, &Layout::of(args)?)?)),
        "print_structure" => print_structure,
        "print_csv" => |table, vm, args| Ok(print(vm, csv_text(table, "print_csv", args)?)),
        "print_json" => {
            |table, vm, args| json_text(table, vm, "print_json", args).map(|text| print(vm, text))
        }
        "to_csv" => |table, vm, mut args| {
            let path = take_path("to_csv", &mut args)?;
            write_file(vm, &path, &(csv_text(table, "to_csv", args)? + "\n"))
        },
        "to_json" => |table, vm, mut args| {
            let path = take_path("to_json", &mut args)?;
            json_text(table, vm, "to_json", args).and_then(|text| write_file(vm, &path, &text))
        },
        _ => return None,
    })
}

fn take_path(method: &str, args: &mut Args) -> Result<String> {
    let first = (!args.positional.is_empty()).then(|| args.positional.remove(0));
    let Some(path) = first.or_else(|| args.take("path")) else {
        bail!("`{method}` needs the argument `path`")
    };
    Ok(path.to_string())
}

/// Where there is nothing to print to, the text is the result.
fn print(vm: &Interpreter, text: String) -> Value {
    let Some(scope) = vm.host::<Arc<Scope>>() else { return text.into() };
    scope.globals.invocation.listener.print(&text);
    Value::None
}

fn write_file(vm: &Interpreter, path: &str, text: &str) -> Result<Value> {
    // As a project is parsed, its queries have no rows to write.
    let session = vm.host::<Arc<Scope>>().and_then(|scope| scope.session().ok().cloned());
    let Some(session) = session else { return Ok(Value::None) };
    if session.engine().gate.admit_file(path)? == Admission::Skipped {
        return Ok(Value::None);
    }
    session.note_lasting_write();
    let path = &session.engine().gate.place_of_file(path, Sharing::Copied)?;
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text))
        .map_err(|error| Diagnostic::io("write", path, &error))?;
    Ok(Value::None)
}

fn json_text(table: &Table, vm: &mut Interpreter, method: &str, args: Args) -> Result<String> {
    let [key, newline, indent] = args.or_none(method, 0, ["key", "newline", "indent"])?;
    let indent = indent.as_i64().map(|width| " ".repeat(width.clamp(0, 1000) as usize));
    let write = |value: &Value| jinja::to_indented_json(value, Keys::AsGiven, indent.as_deref());
    let records = Value::from_json(&table.to_json().unwrap_or_default());
    match (key.is_none(), newline.is_true()) {
        (true, false) => write(&records),
        (true, true) if indent.is_none() => {
            records.items()?.iter().map(|record| Ok(write(record)? + "\n")).collect()
        }
        (_, true) => bail!("`{method}` cannot take `newline` together with `key` or `indent`"),
        (false, false) => {
            let keys = table.keys(vm, &key)?.into_iter().map(|key| key.to_string());
            let by_key = Value::dict(keys.zip(records.items()?));
            if by_key.length() != records.length() {
                bail!("`{method}` needs a `key` that is different in each row");
            }
            write(&by_key)
        }
    }
}

fn csv_text(table: &Table, method: &str, args: Args) -> Result<String> {
    let [delimiter] = args.or_none(method, 0, ["delimiter"])?;
    let &[delimiter] = delimiter.as_str().unwrap_or(",").as_bytes() else {
        bail!("the delimiter must be one ASCII character")
    };
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    for row in std::iter::once(&*table.names).chain(table.cells()) {
        writer
            .write_record(row.iter().map(|cell| text(Some(cell.clone()))))
            .map_err(|error| Diagnostic::error(error.to_string()))?;
    }
    let written = writer.into_inner().unwrap_or_default();
    Ok(String::from_utf8_lossy(&written).trim_end_matches('\n').to_owned())
}

fn print_structure(table: &Table, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [] = args.exactly("print_structure", [])?;
    let columns = table.columns().iter().filter_map(Value::downcast::<Keyed>);
    let rows = columns.map(|column| vec![column.name.clone().into(), column.agate_type().into()]);
    let structure = Table::new(vec!["column".into(), "data_type".into()], rows);
    let layout = Layout { rows: usize::MAX, width: usize::MAX, ..Layout::of(Args::default())? };
    Ok(print(vm, grid(&structure, &layout)?))
}

/// The most that `print_table` shows of each thing.
struct Layout {
    rows: usize,
    columns: usize,
    width: usize,
    places: usize,
}

impl Layout {
    fn of(args: Args) -> Result<Layout> {
        let names =
            ["max_rows", "max_columns", "output", "max_column_width", "locale", "max_precision"];
        let [rows, columns, output, width, locale, places] = args.bind("print_table", 0, names)?;
        if [output, locale].iter().flatten().any(Value::is_true) {
            bail!("`print_table` cannot take an `output` or a `locale`");
        }
        let most = |given: Option<Value>, default| {
            let Some(given) = given else { return default };
            given.as_i64().map_or(usize::MAX, |most| most.max(0) as usize)
        };
        Ok(Layout {
            rows: most(rows, 20),
            columns: most(columns, 6),
            width: most(width, 20),
            places: most(places, 3),
        })
    }

    fn clipped(&self, text: String) -> String {
        if text.chars().count() <= self.width {
            return text;
        }
        text.chars()
            .take(self.width.saturating_sub(ELLIPSIS.len()))
            .chain(ELLIPSIS.chars())
            .collect()
    }

    /// Decimals get thousands separators, and all as many places as the longest needs.
    fn texts(&self, cells: &[Value]) -> Result<Vec<String>> {
        let is_decimal = |cell: &Value| matches!(cell, Value::Decimal(_));
        let format = |spec: &str, cell: &Value| jinja::format_text(spec, Args::of([cell.clone()]));
        let mut places = 0;
        for cell in cells.iter().filter(|cell| is_decimal(cell)) {
            if let Some((_, fraction)) = format("{:f}", cell)?.split_once('.') {
                places = places.max(fraction.trim_end_matches('0').len());
            }
        }
        let more = if places > self.places { "…" } else { "" };
        let spec = format!("{{:,.{}f}}{more}", places.min(self.places));
        let shown = |cell: &Value| {
            if is_decimal(cell) { format(&spec, cell) } else { Ok(text(Some(cell.clone()))) }
        };
        cells.iter().map(shown).collect()
    }
}

fn grid(table: &Table, layout: &Layout) -> Result<String> {
    let shown = table.rows.len().min(layout.rows);
    let has_more_rows = shown < table.rows.len();
    let mut lines = vec![String::from("|"); 2 + shown + usize::from(has_more_rows)];
    let columns = table.columns().iter().filter_map(Value::downcast::<Keyed>);
    for (index, column) in columns.take(layout.columns.saturating_add(1)).enumerate() {
        let mut texts = vec![ELLIPSIS.to_owned(); 1 + shown];
        if index < layout.columns {
            let heading = std::iter::once(text(column.name.clone()));
            let cells = layout.texts(&column.values[..shown])?;
            texts = heading.chain(cells).map(|text| layout.clipped(text)).collect();
        }
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        texts.insert(1, "-".repeat(width));
        texts.extend(has_more_rows.then(|| ELLIPSIS.to_owned()));
        let is_text = column.agate_type() == "Text";
        for (line, text) in lines.iter_mut().zip(&texts) {
            let padding = " ".repeat(width.saturating_sub(text.chars().count()));
            let [first, second] = if is_text { [text, &padding] } else { [&padding, text] };
            line.extend([" ", first, second, " |"]);
        }
    }
    Ok(lines.join("\n"))
}

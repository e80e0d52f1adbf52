//! What a statement gives back.

use crate::jinja::Value;

#[derive(Default)]
pub struct Rows {
    pub names: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// For a statement that writes rows, how many.
    pub changed: Option<u64>,
}

impl Rows {
    /// The first value of the first row.
    pub fn scalar(&self) -> Value {
        self.rows.first().and_then(|row| row.first()).cloned().unwrap_or_default()
    }

    pub fn texts<const N: usize>(&self) -> impl Iterator<Item = [String; N]> {
        self.rows.iter().map(|row| {
            std::array::from_fn(|at| row.get(at).map(Value::to_string).unwrap_or_default())
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub data_type: String,
}

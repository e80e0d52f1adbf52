//! A tuple whose items also have names.

use std::sync::Arc;

use super::{Object, Shared, Value};

pub struct NamedTuple {
    /// The class that its `repr` names. Without one it looks like any tuple.
    class: Option<&'static str>,
    /// Any beyond the items are attributes that hold `None`.
    names: &'static [&'static str],
    items: Shared<Arc<[Value]>>,
}

impl NamedTuple {
    pub fn of<const N: usize>(
        class: Option<&'static str>,
        names: &'static [&'static str],
        items: [Value; N],
    ) -> Value {
        Value::object(NamedTuple { class, names, items: Shared::new(items.into()) })
    }

    pub fn plain(&self) -> Value {
        Value::Tuple(self.items.read().clone())
    }
}

impl Object for NamedTuple {
    fn type_name(&self) -> &'static str {
        "tuple"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let index = self.names.iter().position(|known| *known == name)?;
        Some(self.items.read().get(index).cloned().into())
    }

    fn item(&self, key: &Value) -> Option<Value> {
        let items = self.items.read();
        items.get(crate::jinja::python::access::position(key.as_i64()?, items.len())?).cloned()
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.items.read().to_vec())
    }

    fn repr(&self) -> String {
        let Some(class) = self.class else { return self.plain().repr() };
        let items = self.items.read().clone();
        let fields = self.names.iter().zip(&*items).map(|(name, item)| format!("{name}={item:?}"));
        format!("{class}({})", fields.collect::<Vec<_>>().join(", "))
    }

    fn equals(&self, other: &Value) -> bool {
        self.plain() == *other
    }

    fn is_hashable(&self) -> bool {
        self.plain().is_hashable()
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(self.plain().to_json())
    }
}

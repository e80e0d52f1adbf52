//! Python's set. It keeps its members in the order in which they came, so output is repeatable.

use std::cmp::Ordering;

use super::methods::{MethodOf, no_arguments};
use super::operators::Operator;
use super::view::View;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Dict, Interpreter, Object, Value, limits};

/// The members are the keys.
struct Set(Dict);

pub fn set_of(items: Vec<Value>) -> Result<Value> {
    Ok(Value::object(Set::of(items)?))
}

pub fn difference(left: &Value, right: &Value) -> Result<Value> {
    Ok(Value::object(Set::of(left.items()?)?.combined("difference", &Set::of(right.items()?)?)))
}

/// Whether `other` is a set or a dict's view with just these distinct members.
pub fn has_same_members(members: &[Value], other: &Value) -> bool {
    (other.downcast::<Set>().is_some() || other.downcast::<View>().is_some_and(View::is_set_like))
        && other.length() == Some(members.len())
        && matches!(other, Value::Object(other) if members.iter().all(|member| other.contains(member) == Some(true)))
}

impl Set {
    fn of(items: Vec<Value>) -> Result<Set> {
        let members = Dict::default();
        items.into_iter().try_for_each(|item| members.try_insert(item, Value::None))?;
        Ok(Set(members))
    }

    fn has(&self, item: &Value) -> bool {
        self.0.lookup(item).is_some()
    }

    fn is_within(&self, other: &Set) -> bool {
        self.0.keys().iter().all(|member| other.has(member))
    }

    fn combined(&self, operation: &str, other: &Set) -> Set {
        let keeps = |member: &Value| match operation {
            "intersection" => self.has(member) && other.has(member),
            "difference" => !other.has(member),
            "symmetric_difference" => self.has(member) != other.has(member),
            _ => true,
        };
        Set(self
            .0
            .entries()
            .into_iter()
            .chain(other.0.entries())
            .filter(|(member, _)| keeps(member))
            .collect())
    }

    fn combined_with_all(&self, vm: &mut Interpreter, operation: &str, args: Args) -> Result<Set> {
        vm.spend(self.0.len())?;
        let mut result = Set(self.0.entries().into_iter().collect());
        for other in args.unnamed(operation)? {
            result = result.combined(operation, &Set::of(vm.items_of(&other)?)?);
        }
        limits::check_items(result.0.len())?;
        Ok(result)
    }
}

fn method(name: &str) -> Option<MethodOf<Set>> {
    Some(match name {
        "union" | "intersection" | "difference" | "symmetric_difference" | "copy" => {
            |vm, set, name, args| set.combined_with_all(vm, name, args).map(Value::object)
        }
        "update" | "intersection_update" | "difference_update" | "symmetric_difference_update" => {
            |vm, set, name, args| {
                let result = set.combined_with_all(vm, name.trim_end_matches("_update"), args)?;
                std::mem::swap(&mut *set.0.write(), &mut *result.0.write());
                Ok(Value::None)
            }
        }
        "issubset" | "issuperset" | "isdisjoint" => |vm, set, name, args| {
            let [other] = args.exactly(name, ["other"])?;
            let other = Set::of(vm.items_of(&other)?)?;
            Ok(Value::Bool(match name {
                "issubset" => set.is_within(&other),
                "issuperset" => other.is_within(set),
                _ => !other.0.keys().iter().any(|member| set.has(member)),
            }))
        },
        "add" => |_, set, name, args| {
            let [item] = args.exactly(name, ["item"])?;
            limits::check_items(set.0.len() + 1)?;
            set.0.try_insert(item, Value::None).map(Value::from)
        },
        "remove" | "discard" => |vm, set, name, args| {
            let [item] = args.exactly(name, ["item"])?;
            vm.spend_on(&set.0.clone().into())?;
            if set.0.remove(&item).is_none() && name == "remove" {
                bail!("{} is not in the set", item.repr());
            }
            Ok(Value::None)
        },
        "pop" => |_, set, name, args| {
            let Some((member, _)) = set.0.write().pop() else {
                bail!("cannot take a member from an empty set")
            };
            no_arguments(name, args, member)
        },
        "clear" => |_, set, name, args| {
            set.0.write().clear();
            no_arguments(name, args, ())
        },
        _ => return None,
    })
}

impl Object for Set {
    fn type_name(&self) -> &'static str {
        "set"
    }

    fn has_method(&self, name: &str) -> bool {
        method(name).is_some()
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        method(name).map_or(Ok(Value::None), |method| method(vm, self, name, args))
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.0.keys())
    }

    fn len(&self) -> Option<usize> {
        Some(self.0.len())
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(self.has(needle))
    }

    fn is_sequence(&self) -> bool {
        false
    }

    fn is_hashable(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        let as_list = Value::from(self.0.keys()).repr();
        if self.0.is_empty() {
            "set()".to_owned()
        } else {
            format!("{{{}}}", &as_list[1..as_list.len() - 1])
        }
    }

    fn equals(&self, other: &Value) -> bool {
        has_same_members(&self.0.keys(), other)
    }

    /// A subset comes before its superset.
    fn compare(&self, other: &Value) -> Option<Ordering> {
        let other = other.downcast::<Set>()?;
        (self.is_within(other) || other.is_within(self)).then(|| self.0.len().cmp(&other.0.len()))
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        left.downcast::<Set>().and(right.downcast::<Set>())?;
        (operator == Operator::Subtract).then(|| difference(left, right))
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::from(self.0.keys()).to_json())
    }
}

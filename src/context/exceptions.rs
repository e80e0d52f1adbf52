//! `exceptions`: how a template fails or warns on purpose.

use std::sync::Arc;

use super::scope::Scope;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Args, Interpreter, Object, Value};

pub(super) struct Exceptions(pub Arc<Scope>);

impl Object for Exceptions {
    fn type_name(&self) -> &'static str {
        "exceptions"
    }

    fn has_method(&self, name: &str) -> bool {
        const OTHERS: &str = "warn missing_config missing_materialization missing_relation relation_wrong_type \
            column_type_missing warn_snapshot_timestamp_data_types";
        name.starts_with("raise_") || OTHERS.split(' ').any(|known| known == name)
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let given: Vec<String> = args
            .positional
            .iter()
            .chain(args.named.iter().map(|(_, v)| v))
            .map(Value::to_string)
            .collect();
        let message = match (name, &given[..]) {
            ("relation_wrong_type", [relation, wanted, ..]) => {
                format!("{relation} exists, and is not a {wanted}")
            }
            (
                "warn" | "raise_compiler_error" | "raise_database_error" | "raise_not_implemented",
                [message, ..],
            ) => message.clone(),
            ("raise_fail_fast_error" | "raise_dependency_error", [message, ..]) => message.clone(),
            _ => format!(
                "{}: {}",
                name.trim_start_matches("raise_").replace('_', " "),
                given.join(", ")
            ),
        };
        if !name.starts_with("warn") {
            return Err(Diagnostic::error(message.trim()));
        }
        let mut warning = match (name, &given[..]) {
            ("warn_snapshot_timestamp_data_types", [now, updated_at]) => Diagnostic::warning(
                "SnapshotTimestampWarning",
                format!("the snapshot's own time is a {now}, and its `updated_at` a {updated_at}"),
            ),
            _ => Diagnostic::warning("JinjaLogWarning", message.trim()),
        };
        warning.place = vm.place();
        self.0.globals.invocation.warn(warning)?;
        Ok("".into())
    }
}

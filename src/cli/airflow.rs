//! The lines in which Cosmos, Airflow's operator for dbt, looks for warnings.

use jiff::Timestamp;

use super::console::{Console, LogLevel};
use crate::manifest::{Kind, NodeResult, Status};

/// They repeat what has been said, so only a task of Airflow's gets them.
pub fn show_warnings(console: &Console, results: &[NodeResult]) {
    if std::env::var_os("AIRFLOW_CTX_DAG_ID").is_none() {
        return;
    }
    let now = Timestamp::now().strftime("%H:%M:%S");
    for result in results.iter().filter(|result| result.status == Status::Warn) {
        let (node, message) = (&result.node, result.message.as_deref().unwrap_or_default());
        let lines = if node.kind == Kind::Source {
            format!("{now}  WARN freshness of {} ({message})", node.label())
        } else {
            let (kind, path) = (node.kind.name(), &node.place.file.name);
            format!("{now}  Warning in {kind} {} ({path})\n{now}  {message}", node.name)
        };
        console.line(LogLevel::Warn, &lines);
    }
}

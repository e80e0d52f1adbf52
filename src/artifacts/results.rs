//! `run_results.json` and `sources.json`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Artifacts, joined};
use crate::Json;
use crate::diagnostic::Result;
use crate::graph::{FOLLOWS_BUILD, LAST_BUILD, UNFINISHED, read_artifact};
use crate::invocation::Period;
use crate::jinja::Value;
use crate::manifest::{ConfigKey, NodeResult, Status, iso_time};

#[derive(Serialize)]
struct ResultJson<'r> {
    status: &'r str,
    timing: Vec<Step>,
    thread_id: &'r str,
    execution_time: f64,
    adapter_response: Json,
    message: &'r Option<String>,
    failures: Option<i64>,
    unique_id: &'r str,
    compiled: Option<bool>,
    compiled_code: Option<&'r str>,
    relation_name: &'r Option<String>,
    batch_results: Option<Json>,
}

#[derive(Serialize)]
struct Step {
    name: &'static str,
    started_at: String,
    completed_at: String,
}

fn steps(result: &NodeResult) -> Vec<Step> {
    result
        .steps()
        .map(|(name, start, end)| Step {
            name,
            started_at: iso_time(start),
            completed_at: iso_time(end),
        })
        .collect()
}

fn periods(batches: &[Period]) -> Json {
    batches.iter().map(|period| json!([iso_time(period.start), iso_time(period.end)])).collect()
}

fn is_a_look(which: &str) -> bool {
    matches!(which, "compile" | "show" | "generate")
}

impl Artifacts {
    /// `target` is among the arguments even if it was the default, which may differ by the time of a retry.
    pub fn write_run_results(&self, results: &[&NodeResult], target: &str) -> Result<()> {
        let listed = joined(results, |result, out| {
            let batches = result.batches.as_ref();
            let listed = ResultJson {
                status: result.status.name(),
                timing: steps(result),
                thread_id: &result.thread,
                execution_time: result.elapsed().as_secs_f64(),
                adapter_response: result.adapter_response(),
                message: &result.message,
                failures: result.failures,
                unique_id: &result.node.id,
                compiled: result.compiled.as_ref().map(|_| true),
                compiled_code: result.compiled.as_ref().map(|compiled| compiled.sql()),
                relation_name: &result.node.relation_name,
                batch_results: batches.map(|all| json!({"successful": periods(&all.successful), "failed": periods(&all.failed)})),
            };
            serde_json::to_writer(out, &listed)
        });
        let opening = format!("{{\"metadata\":{},\"results\":[", self.metadata("run-results/v6"));
        let mut args = self.invocation.args.clone();
        args.insert("target".into(), target.into());
        if is_a_look(self.invocation.options.command_name) && self.set_last_build_aside() {
            args.insert(FOLLOWS_BUILD.into(), true.into());
        }
        let closing =
            format!("],\"elapsed_time\":{},\"args\":{}}}", self.elapsed(), Json::Object(args));
        self.write_json("run_results.json", [opening].into_iter().chain(listed).chain([closing]))
    }

    /// Says whether `LAST_BUILD` now holds the results of the last command that built something.
    fn set_last_build_aside(&self) -> bool {
        #[derive(Deserialize)]
        struct Earlier {
            args: Json,
        }
        let path = self.folder.join("run_results.json");
        let Ok(Earlier { args }) = read_artifact(&path) else { return false };
        match args["which"].as_str() {
            Some(which) if is_a_look(which) => args[FOLLOWS_BUILD] == true,
            _ => std::fs::rename(path, self.folder.join(LAST_BUILD)).is_ok(),
        }
    }

    /// Before a command changes anything, so that a kill leaves no older results to be taken for its own.
    pub fn mark_run_unfinished(&self) -> Result<()> {
        if !self.invocation.options.write_json {
            return Ok(());
        }
        let args = json!({"which": self.invocation.options.command_name, UNFINISHED: true});
        let all = json!({"metadata": self.metadata("run-results/v6"), "results": [], "elapsed_time": 0.0, "args": args});
        self.write_json("run_results.json", [all.to_string()])
    }

    /// `name` may be a path of its own, from `--output`.
    pub fn write_freshness(&self, name: &str, results: &[NodeResult]) -> Result<()> {
        let listed = |result: &NodeResult| {
            let Some(freshness) = result.freshness else {
                return json!({"unique_id": &*result.node.id, "error": result.message, "status": Status::RuntimeError.name()});
            };
            let time = |instant| Value::utc_datetime(instant).to_string().replacen(' ', "T", 1);
            json!({
                "max_loaded_at": time(freshness.loaded_at),
                "snapshotted_at": time(freshness.checked_at),
                "max_loaded_at_time_ago_in_s": freshness.age_in_seconds,
                "unique_id": &*result.node.id,
                "status": result.status.name(),
                "criteria": result.node.config.value(ConfigKey::Freshness),
                "adapter_response": {"_message": "OK"},
                "timing": steps(result),
                "thread_id": result.thread,
                "execution_time": result.elapsed().as_secs_f64(),
            })
        };
        let sources =
            results.iter().filter(|result| result.node.kind == crate::manifest::Kind::Source);
        let all = json!({"metadata": self.metadata("sources/v3"), "results": sources.map(listed).collect::<Json>(), "elapsed_time": self.elapsed()});
        self.write_json(name, [all.to_string()])
    }

    fn elapsed(&self) -> f64 {
        Timestamp::now().duration_since(self.invocation.started).as_secs_f64()
    }
}

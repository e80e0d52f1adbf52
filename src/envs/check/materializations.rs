//! Rules about how models are built in each target.

use std::sync::Arc;

use super::{Finding, Subject, selection};
use crate::context::MacroResolver;
use crate::diagnostic::Result;
use crate::envs::{Environment, resolved};
use crate::manifest::{ConfigKey, Kind, Materialization, Node};
use crate::project::{Input, PackageId, TargetRole};

type Cells<'c> = [(&'c Environment, &'c Arc<Node>)];

/// Asks `rule` about each of the project's own models, as all the targets have it.
fn each_model(subject: &Subject, rule: impl Fn(&Cells) -> Option<Finding>) -> Result<Vec<Finding>> {
    Ok(subject
        .own_rows()
        .filter(|row| row.node.kind == Kind::Model)
        .filter_map(|row| rule(&subject.cells(row)))
        .collect())
}

fn find<'c>(
    cells: &Cells<'c>,
    role: TargetRole,
    is_it: impl Fn(&Node) -> bool,
) -> Option<(&'c Environment, &'c Arc<Node>)> {
    cells.iter().copied().find(|(environment, node)| environment.role == role && is_it(node))
}

fn is_under(node: &Node, folder: &str) -> bool {
    node.path.split('/').rev().skip(1).any(|name| name.eq_ignore_ascii_case(folder))
}

pub fn incremental_not_in_ci(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        let (prod, _) = find(cells, TargetRole::Prod, Node::is_incremental)?;
        let (ci, node) = find(cells, TargetRole::Ci, |node| !node.is_incremental())?;
        let message = format!(
            "`{}` is incremental in `{}`, and a {} in `{}`",
            node.label(),
            prod.name,
            node.materialized(),
            ci.name
        );
        Some(
            Finding::about(
                node,
                ConfigKey::Materialized,
                message,
                "give CI prod's materializations, so that it builds what prod will",
            )
            .within(ci)
            .project_wide(),
        )
    })
}

pub fn incremental_in_dev(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        find(cells, TargetRole::Prod, Node::is_incremental)?;
        let (dev, node) = find(cells, TargetRole::Dev, Node::is_incremental)?;
        let message = format!(
            "`{}` is incremental in `{}` too, where rows built by earlier edits will linger",
            node.label(),
            dev.name
        );
        Some(
            Finding::about(
                node,
                ConfigKey::Materialized,
                message,
                "make it a table or a view in dev",
            )
            .within(dev)
            .project_wide(),
        )
    })
}

pub fn incremental_without_filter(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        // One that may not be rebuilt is incremental to keep its history, and not to save time.
        let keeps_history = |node: &Node| node.config.flag(ConfigKey::FullRefresh) == Some(false);
        let (environment, node) = cells.iter().find(|(_, node)| {
            node.is_incremental() && !node.is_microbatch() && !keeps_history(node)
        })?;
        let macros = &environment.parsed.as_ref().ok()?.globals.macros;
        let asks = node.code.text().contains("is_incremental")
            || reaches(macros, &node.macros, "is_incremental");
        let message = format!(
            "`{}` is incremental, and never asks is_incremental(), so each run reads everything",
            node.label()
        );
        (!asks).then(|| {
            Finding::about(
                node,
                ConfigKey::Materialized,
                message,
                "filter new rows inside `{% if is_incremental() %}`, or make it a table",
            )
            .within(environment)
        })
    })
}

/// Whether calling these macros can lead to one of this name.
fn reaches(macros: &MacroResolver, called: &[Arc<str>], name: &str) -> bool {
    let mut found = called.to_vec();
    let mut next = 0;
    while let Some(id) = found.get(next).cloned() {
        next += 1;
        let name_in_package = id.trim_start_matches("macro.");
        let Some(info) = macros.find(PackageId::ROOT, name_in_package) else { continue };
        if info.definition.name == name {
            return true;
        }
        found.extend(
            macros
                .called_by(info)
                .iter()
                .filter(|id| !found.contains(id))
                .cloned()
                .collect::<Vec<_>>(),
        );
    }
    false
}

pub fn view_mart_in_prod(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        let (prod, node) = find(cells, TargetRole::Prod, |node| {
            let is_meant_as_view =
                node.name.split(['_', '.']).any(|word| ["view", "vw"].contains(&word));
            is_under(node, "marts")
                && node.materialized() == Materialization::View
                && !is_meant_as_view
        })?;
        let message = format!(
            "the mart `{}` is a view in `{}`, so each reader runs its whole query",
            node.label(),
            prod.name
        );
        Some(
            Finding::about(node, ConfigKey::Materialized, message, "make marts tables in prod")
                .within(prod)
                .project_wide(),
        )
    })
}

pub fn table_everywhere(subject: &Subject) -> Result<Vec<Finding>> {
    let is_always_table = |cells: &Cells| {
        cells
            .iter()
            .all(|(_, node)| node.materialized() == Materialization::Table && !node.is_python())
    };
    let fix = "use views or ephemeral models in dev, and tables where they are read often";
    let staging = each_model(subject, |cells| {
        let (_, node) = cells
            .first()
            .filter(|(_, node)| is_under(node, "staging") && is_always_table(cells))?;
        Some(
            Finding::about(
                node,
                ConfigKey::Materialized,
                format!("the staging model `{}` is a table in every target", node.label()),
                fix,
            )
            .project_wide(),
        )
    })?;
    let models: Vec<_> = subject
        .own_rows()
        .filter(|row| row.node.kind == Kind::Model)
        .map(|row| subject.cells(row))
        .filter(|cells| !cells.is_empty())
        .collect();
    if !staging.is_empty() || models.len() < 2 || !models.iter().all(|cells| is_always_table(cells))
    {
        return Ok(staging);
    }
    Ok(vec![Finding {
        node: None,
        ..Finding::about(
            models[0][0].1,
            ConfigKey::Materialized,
            "every model is a table in every target",
            fix,
        )
    }])
}

pub fn stray_full_refresh(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        let (_, node) = cells
            .iter()
            .find(|(_, node)| node.config.flag(ConfigKey::FullRefresh) == Some(false))?;
        let message = format!(
            "`full_refresh: false` protects nothing: `{}` is never incremental, and is rebuilt on every run",
            node.label()
        );
        (!cells.iter().any(|(_, node)| node.is_incremental())).then(|| {
            Finding::about(
                node,
                ConfigKey::FullRefresh,
                message,
                "remove it, or make the model incremental",
            )
        })
    })
}

pub fn materialization_from_var(subject: &Subject) -> Result<Vec<Finding>> {
    each_model(subject, |cells| {
        let inputs = || {
            cells
                .iter()
                .filter_map(|(_, node)| node.config.origin(ConfigKey::Materialized))
                .flat_map(|setting| &setting.inputs)
        };
        if inputs().any(|input| *input == Input::Target) {
            return None;
        }
        let variable = inputs().next()?;
        let node = cells[0].1;
        let message = format!(
            "how `{}` is built depends on {variable}, so one target may build it either way",
            node.label()
        );
        Some(Finding::about(node, ConfigKey::Materialized, message, "choose by `target.name`"))
    })
}

pub fn require(subject: &Subject) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for policy in &subject.workspace.project.settings.policies {
        let is_meant = |environment: &Environment| {
            policy.targets.is_empty()
                || policy
                    .targets
                    .iter()
                    .any(|name| *name == environment.name || name == environment.role.name())
        };
        // Either kind of pattern is taken, since few texts are valid as both and mean different things.
        let glob = policy
            .schema
            .as_ref()
            .and_then(|pattern| globset::Glob::new(pattern).ok())
            .map(|glob| glob.compile_matcher());
        let regex = policy
            .schema
            .as_ref()
            .filter(|pattern| pattern.contains(['^', '$', '(', '|', '\\', '+', '.']))
            .and_then(|pattern| {
                fancy_regex::Regex::new(&if pattern.starts_with('^') {
                    pattern.clone()
                } else {
                    format!("^(?:{pattern})$")
                })
                .ok()
            });
        let is_allowed = |schema: &str| {
            glob.as_ref().is_some_and(|glob| glob.is_match(schema))
                || regex.as_ref().is_some_and(|regex| regex.is_match(schema).unwrap_or(false))
        };
        for (environment, parsed) in
            resolved(subject.environments).filter(|(environment, _)| is_meant(environment))
        {
            for node in
                selection(parsed, &policy.select).map_err(|error| error.at(&policy.place))?
            {
                let mut breach = |key: ConfigKey, is: &str, allowed: &str| {
                    let message = format!(
                        "in `{}`, `{}` has `{key}: {is}`, against the policy at {}",
                        environment.name,
                        node.label(),
                        policy.place
                    );
                    findings.push(
                        Finding::about(node, key, message, format!("make it {allowed}"))
                            .within(environment),
                    );
                };
                if node.kind == Kind::Model
                    && !policy.materialized.is_empty()
                    && !policy.materialized.iter().any(|kind| kind == node.materialized().name())
                {
                    breach(
                        ConfigKey::Materialized,
                        node.materialized().name(),
                        &policy.materialized.join(" or "),
                    );
                }
                if let Some(pattern) = &policy.schema
                    && node.has_relation()
                    && !is_allowed(&node.schema)
                {
                    breach(ConfigKey::Schema, &node.schema, &format!("match `{pattern}`"));
                }
            }
        }
    }
    Ok(findings)
}

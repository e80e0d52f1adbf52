//! The root project's Jinja, and the rule about the targets that it names.

use std::sync::Arc;

use super::{Finding, Subject};
use crate::diagnostic::{Place, Result, closest};
use crate::envs::resolved;
use crate::jinja::{self, Template};
use crate::manifest::{Code, Kind, Node};
use crate::project::{TargetRole, compile_scalar};

/// A stretch of the root project's Jinja.
pub struct Written<'w> {
    pub text: &'w str,
    pub place: &'w Place,
    pub node: Option<&'w Arc<Node>>,
}

impl Written<'_> {
    pub fn finding(
        &self,
        place: &Place,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding { node: self.node.cloned(), ..Finding::new(place, message, fix) }
    }

    pub fn is_in_yaml(&self) -> bool {
        self.place.file.name.ends_with("ml")
    }

    pub fn template(&self) -> Option<Template> {
        // A generic test's block is a macro by another name, so only bodies compile alike.
        let is_block = ["macro", "test", "data_test", "materialization"]
            .iter()
            .any(|kind| self.text.trim_start_matches(['{', '%', '-', ' ']).starts_with(kind));
        let body = self
            .text
            .find("%}")
            .zip(self.text.rfind("{%"))
            .filter(|(opened, closes)| is_block && self.node.is_none() && opened < closes);
        let text = body.map_or(self.text, |(opened, closes)| &self.text[opened + 2..closes]);
        compile_scalar(text, self.place).ok()
    }
}

pub fn all_jinja<'w>(subject: &'w Subject) -> Vec<Written<'w>> {
    let project = &subject.workspace.project;
    let mut all = Vec::new();
    let root = project.root();
    for yaml in [&root.spec, &subject.workspace.profile.yaml]
        .into_iter()
        .chain(root.properties.iter().map(|file| &file.yaml))
        .chain(&project.selectors)
    {
        yaml.each_text(&mut |text, place| {
            if jinja::has_jinja(text) {
                all.push(Written { text, place, node: None });
            }
        });
    }
    let macros = subject.workspace.macros.all().iter().filter(|info| info.package == root.name);
    all.extend(macros.map(|info| Written {
        text: info.definition.whole.text(),
        place: &info.definition.whole,
        node: None,
    }));
    let nodes = resolved(subject.environments)
        .take(1)
        .flat_map(|(_, parsed)| parsed.manifest.nodes().iter().chain(&parsed.manifest.disabled));
    let coded = nodes.filter(|node| {
        node.package == root.name
            && node.kind != Kind::Operation
            && matches!(node.code, Code::Sql { .. })
    });
    all.extend(coded.map(|node| Written {
        text: node.code.text(),
        place: &node.place,
        node: Some(node),
    }));
    all
}

pub fn unknown_target(subject: &Subject) -> Result<Vec<Finding>> {
    let targets = subject.workspace.profile.target_names();
    let settings = &subject.workspace.project.settings;
    let mut findings = Vec::new();
    for written in all_jinja(subject).iter().filter(|written| written.text.contains("target")) {
        let literals = written
            .template()
            .map(|template| template.compared_literals("target.name"))
            .unwrap_or_default();
        for (name, place, ignores_case) in &literals {
            if targets.iter().any(|target| {
                target == name || (*ignores_case && target.eq_ignore_ascii_case(name))
            }) {
                continue;
            }
            let is_sure = |role: &TargetRole| {
                *role != TargetRole::Dev || name.to_lowercase().starts_with("dev")
            };
            let role = TargetRole::suggested_by(name).filter(is_sure);
            let of_role = || {
                targets
                    .iter()
                    .find(|target| role.is_some() && settings.known_role(target) == role)
                    .map(|target| target.to_string())
            };
            let similar = Some(name).filter(|name| {
                name.len() > 2 || targets.iter().any(|target| target.eq_ignore_ascii_case(name))
            });
            let meant = of_role().or_else(|| closest(similar?, &targets));
            // In `in ['prod', 'production']` the name that is meant is there too.
            let is_covered = |meant: &String| {
                literals.iter().any(|(other, at, _)| {
                    other == meant && at.line() == place.line() && is_one_list(at, place)
                })
            };
            let fix = meant.as_ref().map_or_else(
                || format!("the targets are {}", targets.join(", ")),
                |meant| format!("did you mean `{meant}`?"),
            );
            let finding = written.finding(
                place,
                format!("`target.name` is compared with `{name}`, and no target has that name"),
                fix,
            );
            findings.push(
                finding.caused_by(name).only_a_warning_if(meant.as_ref().is_none_or(is_covered)),
            );
        }
    }
    Ok(findings)
}

fn is_one_list(a: &Place, b: &Place) -> bool {
    let between =
        a.file.text.get(a.range().start.min(b.range().start)..a.range().end.max(b.range().end));
    between.is_some_and(|text| !text.contains("target"))
}

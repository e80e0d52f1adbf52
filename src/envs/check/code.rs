//! Rules that read the project's Jinja and SQL.

use std::sync::Arc;

use super::{Finding, Subject};
use crate::context::Relation;
use crate::diagnostic::{Place, Result, closest};
use crate::envs::resolved;
use crate::jinja::{self, Template};
use crate::manifest::{Code, FixtureFormat, Kind, Node, UnitTestInput};
use crate::project::{TargetRole, compile_scalar};
use crate::sql::{self, Token};
use crate::{HashMap, HashSet};

/// A stretch of the root project's Jinja.
struct Written<'w> {
    text: &'w str,
    place: &'w Place,
    node: Option<&'w Arc<Node>>,
}

impl Written<'_> {
    fn finding(&self, place: &Place, message: String, fix: impl Into<String>) -> Finding {
        Finding { node: self.node.cloned(), ..Finding::new(place, message, fix) }
    }

    fn template(&self) -> Option<Template> {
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

fn all_jinja<'w>(subject: &'w Subject) -> Vec<Written<'w>> {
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
                    .find(|target| Some(settings.role(target)) == role)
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
            findings.push(finding.only_a_warning_if(meant.as_ref().is_none_or(is_covered)));
        }
    }
    Ok(findings)
}

fn is_one_list(a: &Place, b: &Place) -> bool {
    let between =
        a.file.text.get(a.range().start.min(b.range().start)..a.range().end.max(b.range().end));
    between.is_some_and(|text| !text.contains("target"))
}

pub fn differs_under_dbt(subject: &Subject) -> Result<Vec<Finding>> {
    let root = subject.workspace.project.root();
    let mut findings = Vec::new();
    if root.name.contains('-')
        && let Some(name) = root.spec.get("name")
    {
        findings.push(Finding::new(
            &name.place,
            "dbt refuses a hyphen in a project's name",
            format!("name it `{}`", root.name.replace('-', "_")),
        ));
    }
    for written in all_jinja(subject) {
        let mut differs = |mark: &str, message: &str, fix: &str| {
            findings.push(written.finding(
                &written.place.narrowed_to(mark),
                message.to_owned(),
                fix,
            ))
        };
        let text = written.text;
        if text.contains("\\\"")
            && written.place.file.name.ends_with("ml")
            && Template::compile(text, written.place).is_err()
        {
            differs(
                "\\\"",
                "inside single quotes YAML keeps this backslash, and dbt fails on it",
                "drop the backslashes",
            );
        }
        let is_in_condition = |(at, word): (usize, &str)| {
            !text[at + word.len()..]
                .trim_start_matches([' ', ')', '-', '\n', '\r'])
                .starts_with("}}")
                && text[..at].contains("if")
        };
        if text.match_indices("as_bool").any(is_in_condition) {
            differs(
                "as_bool",
                "dbt's as_bool converts only a final result, so in a condition the text 'false' counts as true",
                "compare the text: `| lower == 'true'`",
            );
        }
        for (older, instead) in
            [("raw_sql", "use `node.raw_code`"), ("root_path", "use `node.original_file_path`")]
        {
            if text.contains(older) && text.contains("macro generate_") {
                differs(
                    older,
                    &format!("dbt no longer gives a node `{older}`, and renders it as nothing"),
                    instead,
                );
            }
        }
        for call in written
            .text
            .contains("dateadd")
            .then(|| written.template())
            .flatten()
            .map(|template| template.calls())
            .unwrap_or_default()
        {
            let date = call.positional.get(2).or(call
                .named
                .iter()
                .find(|(name, ..)| name == "from_date_or_timestamp")
                .map(|(_, value, _)| value));
            let is_quoted = date
                .and_then(|date| date.as_ref()?.as_str())
                .is_some_and(|date| date.starts_with('\'') && date.ends_with('\''));
            if is_quoted && matches!(call.callee.as_str(), "dbt.dateadd" | "dateadd") {
                findings.push(written.finding(
                    &call.place,
                    "under dbt-duckdb, dateadd fails on a quoted date".into(),
                    "write `date '2024-01-31'`",
                ));
            }
        }
    }
    for (_, parsed) in resolved(subject.environments).take(1) {
        for node in parsed.manifest.nodes().iter().filter(|node| node.package == root.name) {
            // Those that dbt hashes, which are quick to read.
            if node.kind == Kind::Seed
                && node.checksum.as_ref().is_some_and(|(kind, _)| *kind == "sha256")
            {
                findings.extend(
                    crate::run::columns_unlike_dbts(node, &parsed.globals)
                        .unwrap_or_default()
                        .into_iter()
                        .map(|column| {
                            Finding::new(
                                &node.place,
                                format!("dbt would fail to load `{column}`, or round it"),
                                format!("give `{column}` a type under `column_types`"),
                            )
                            .of(node)
                        }),
                );
            }
            let reads_file = |model: &crate::manifest::NodeId| {
                parsed.manifest[*model].parents.iter().map(|id| &parsed.manifest[*id]).find(
                    |input| {
                        let is_mocked_by_rows = |given: &UnitTestInput| {
                            given.fixture.format != FixtureFormat::Sql
                                && given.input.starts_with("source")
                                && given.input.contains(&input.name)
                        };
                        node.unit_test()
                            .is_some_and(|test| test.given.iter().any(is_mocked_by_rows))
                            && Relation::readable(input, &parsed.globals)
                                .is_ok_and(|relation| relation.is_external())
                    },
                )
            };
            if node.kind == Kind::UnitTest
                && let Some(source) = node.parents.iter().find_map(reads_file)
            {
                findings.push(
                    Finding::new(
                        &node.place,
                        format!(
                            "dbt cannot learn the columns of `{}`, which is a file",
                            source.label()
                        ),
                        "give its rows with `format: sql`",
                    )
                    .of(node),
                );
            }
        }
    }
    Ok(findings)
}

pub fn hardcoded_relation(subject: &Subject) -> Result<Vec<Finding>> {
    let mut by_alias: HashMap<String, Vec<&Arc<Node>>> = HashMap::default();
    for (_, node) in subject
        .rows
        .iter()
        .flat_map(|row| subject.cells(row))
        .filter(|(_, node)| node.has_relation())
    {
        by_alias.entry(node.alias.to_lowercase()).or_default().push(node);
    }
    let mut findings = Vec::new();
    for written in all_jinja(subject)
        .iter()
        .filter(|written| written.node.is_some() && written.place.text() == written.text)
    {
        let text = without_jinja(written.text);
        let tokens: Vec<Token> = sql::tokens(&text).collect();
        let name = |token: &Token| sql::unquoted(token.text).to_lowercase();
        let opens_cte = |three: &&[Token]| {
            (three[0].is("with") || three[0].is(",") || three[0].is("recursive"))
                && (three[2].is("as") || three[2].is("("))
        };
        let ctes: HashSet<String> =
            tokens.windows(3).filter(opens_cte).map(|three| name(&three[1])).collect();
        for at in (0..tokens.len()).filter(|at| names_a_relation_next(&tokens, *at)) {
            let length = tokens[at + 1..]
                .iter()
                .enumerate()
                .take_while(
                    |(step, token)| if step % 2 == 0 { token.is_name() } else { token.is(".") },
                )
                .count();
            let parts = &tokens[at + 1..at + 1 + length];
            let (Some(first), Some(last)) = (parts.first(), parts.last()) else { continue };
            let schema = length.checked_sub(3).map(|at| name(&parts[at]));
            let is_meant = |node: &&&Arc<Node>| {
                schema.as_ref().map_or(!ctes.contains(&name(last)), |schema| {
                    node.schema.eq_ignore_ascii_case(schema)
                })
            };
            let is_call = tokens.get(at + 1 + length).is_some_and(|next| next.is("("));
            if !is_call
                && let Some(node) = by_alias.get(&name(last)).into_iter().flatten().find(is_meant)
            {
                let place = written.place.slice(first.range.start..last.range.end);
                let call = if written.node.is_some_and(|own| own.id == node.id) {
                    "this".to_owned()
                } else {
                    format!("ref('{}')", node.name)
                };
                let message = format!(
                    "`{}` is named without `ref`, so it is no dependency and is the same in every target",
                    place.text()
                );
                findings.push(written.finding(
                    &place,
                    message,
                    format!("write `{{{{ {call} }}}}`"),
                ));
            }
        }
    }
    Ok(findings)
}

/// `from` also stands in `is distinct from x` and `extract(day from x)`.
fn names_a_relation_next(tokens: &[Token], at: usize) -> bool {
    let is_before = |steps: usize, words: &[&str]| {
        at.checked_sub(steps)
            .is_some_and(|earlier| words.iter().any(|word| tokens[earlier].is(word)))
    };
    tokens[at].is("join")
        || (tokens[at].is("from")
            && !is_before(1, &["distinct"])
            && !is_before(3, &["extract", "substring", "trim"]))
}

/// The same length, with each tag turned into a mark that is no name.
fn without_jinja(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest
        .match_indices('{')
        .map(|(at, _)| at)
        .find(|at| rest[at + 1..].starts_with(['{', '%', '#']))
    {
        let (closing, mark) = match rest.as_bytes()[start + 1] {
            b'{' => ("}}", '?'),
            b'%' => ("%}", ' '),
            _ => ("#}", ' '),
        };
        let end = rest[start..].find(closing).map_or(rest.len(), |at| start + at + 2);
        out.extend(rest[..start].chars().chain(std::iter::repeat_n(mark, end - start)));
        rest = &rest[end..];
    }
    out + rest
}

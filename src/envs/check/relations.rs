//! The rule about SQL that names one of the project's relations without `ref`.

use std::cell::LazyCell;
use std::sync::Arc;

use super::code::all_jinja;
use super::{Finding, Subject};
use crate::context::Scope;
use crate::diagnostic::Result;
use crate::envs::resolved;
use crate::manifest::{Code, Node};
use crate::project::PackageId;
use crate::sql::{self, Token};
use crate::{HashMap, HashSet};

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
        let ctes = cte_names(&text);
        let generated_ctes = LazyCell::new(|| {
            written.node.map(|node| rendered_ctes(subject, node)).unwrap_or_default()
        });
        let is_cte = |name: &String| ctes.contains(name) || generated_ctes.contains(name);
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
            let is_meant = |node: &&&Arc<Node>| match &schema {
                Some(schema) => node.schema.eq_ignore_ascii_case(schema),
                None => !is_cte(&name(last)),
            };
            let next = tokens.get(at + 1 + length);
            let is_call = next.is_some_and(|next| next.is("("));
            // As in `orders_{{ year }}`.
            let is_partial = written.text[last.range.end..].starts_with("{{");
            if !is_call
                && !is_partial
                && let Some(node) = by_alias.get(&name(last)).into_iter().flatten().find(is_meant)
            {
                let place = written.place.slice(first.range.start..last.range.end);
                let call = if written.node.is_some_and(|own| own.id == node.id) {
                    "this".to_owned()
                } else {
                    format!("ref('{}')", node.name)
                };
                let is_parent =
                    |own: &Arc<Node>| own.id == node.id || own.depends_on.contains(&node.id);
                let effect =
                    if written.node.is_some_and(is_parent) { "" } else { "is no dependency and " };
                let message = format!(
                    "`{}` is named without `ref`, so it {effect}is the same in every target",
                    place.text()
                );
                let finding = written.finding(&place, message, format!("write `{{{{ {call} }}}}`"));
                findings.push(finding.caused_by(&place.file.name));
            }
        }
    }
    Ok(findings)
}

fn name(token: &Token) -> String {
    sql::unquoted(token.text).to_lowercase()
}

/// A macro may have written what comes before a CTE's name, so `name as (` is enough.
fn cte_names(text: &str) -> HashSet<String> {
    let tokens: Vec<Token> = sql::tokens(text).collect();
    let cte = |three: &[Token]| {
        let follows_with = ["with", ",", "recursive"].iter().any(|word| three[0].is(word));
        if follows_with && (three[2].is("as") || three[2].is("(")) {
            return Some(name(&three[1]));
        }
        (three[1].is("as") && three[2].is("(")).then(|| name(&three[0]))
    };
    tokens.windows(3).filter_map(cte).collect()
}

/// With those that its macros and loops write.
fn rendered_ctes(subject: &Subject, node: &Arc<Node>) -> HashSet<String> {
    let rendered = resolved(subject.environments).next().and_then(|(_, parsed)| {
        let Code::Sql { template, .. } = &node.code else { return None };
        Scope::parsing(&parsed.globals, PackageId::ROOT, node).interpreter().render(template).ok()
    });
    cte_names(&rendered.unwrap_or_default())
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

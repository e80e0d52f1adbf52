//! The selection methods: `tag:`, `path:`, `state:` and the rest.

use std::cmp::Ordering;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::select::Selector;
use super::{NodeSet, contracts};
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{ConfigKey, Kind, Node, compare_versions};
use crate::project::Package;
use crate::{Json, bail};

const METHODS: &str = "fqn tag group access source path file package config test_name test_type resource_type state \
    exposure metric result source_status version semantic_model saved_query unit_test";

/// A name that may hold `*`, `?` and `[...]`.
struct Pattern<'p>(&'p str, Option<GlobMatcher>);

impl<'p> Pattern<'p> {
    fn new(text: &'p str) -> Pattern<'p> {
        Pattern::build(text, false)
    }

    fn build(text: &'p str, is_path: bool) -> Pattern<'p> {
        let glob = has_wildcard(text)
            .then(|| GlobBuilder::new(text).literal_separator(is_path).build().ok())
            .flatten();
        Pattern(text, glob.map(|glob| glob.compile_matcher()))
    }

    fn matches(&self, name: &str) -> bool {
        self.1.as_ref().map_or(self.0 == name, |glob| glob.is_match(name))
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

impl Selector<'_> {
    pub(super) fn matching(&self, method: &str, value: &str) -> Result<NodeSet> {
        let manifest = &self.parsed.manifest;
        let those = |test: &dyn Fn(&Node) -> bool| {
            Ok(self.dag.set_of(manifest.iter().filter(|(_, node)| test(node)).map(|(id, _)| id)))
        };
        let saved = || {
            self.state.ok_or_else(|| {
                Diagnostic::error(format!("`{method}:` needs saved artifacts"))
                    .hint("pass their folder with --state")
            })
        };
        let pattern = Pattern::new(value);
        let (method, argument) = method.split_once('.').unwrap_or((method, ""));
        match method {
            "fqn" => {
                let fqn = Fqn::new(value);
                those(&|node| {
                    node.kind != Kind::Source
                        && (fqn.matches(&node.fqn, node) || fqn.matches(&node.fqn[1..], node))
                })
            }
            "tag" => those(&|node| node.tags.iter().any(|tag| pattern.matches(tag))),
            "group" => those(&|node| {
                node.config.text(ConfigKey::Group).is_some_and(|group| pattern.matches(group))
            }),
            "access" => those(&|node| node.config.text(ConfigKey::Access) == Some(value)),
            "package" if value == "this" => {
                those(&|node| node.package == *self.parsed.globals.root_name())
            }
            "package" => those(&|node| pattern.matches(&node.package)),
            "file" => those(&|node| {
                let path = Path::new(&node.file);
                [path.file_name(), path.file_stem()]
                    .into_iter()
                    .flatten()
                    .any(|name| pattern.matches(&name.to_string_lossy()))
            }),
            "path" => {
                let Package { root, file_system, .. } = self.parsed.globals.project.root();
                let relative = Path::new(value)
                    .strip_prefix(root)
                    .ok()
                    .and_then(Path::to_str)
                    .unwrap_or(value);
                let pattern =
                    Pattern::build(relative.trim_start_matches("./").trim_end_matches('/'), true);
                // As in dbt, a path is one of the root project's, though a package's node may share it.
                let covers = |file: &str| {
                    let mut paths = Path::new(file).ancestors().filter_map(Path::to_str);
                    paths.any(|path| {
                        (pattern.matches(path) || pattern.0 == ".")
                            && file_system.exists(&root.join(path))
                    })
                };
                let is_patched_by = |patch: &String| {
                    patch.split_once("://").is_some_and(|(_, file)| pattern.matches(file))
                };
                those(&|node| {
                    covers(&node.file) || node.patch_path.as_ref().is_some_and(is_patched_by)
                })
            }
            "config" => those(&|node| {
                let mut keys = argument.split('.');
                let top =
                    keys.next().and_then(|key| node.config.get_by_name(key)).unwrap_or(&Json::Null);
                (node.kind == Kind::Source || node.kind.section() == "nodes")
                    && is_or_holds(
                        keys.fold(top, |found, key| &found[key]),
                        value,
                        argument == "severity",
                    )
            }),
            "resource_type" => match Kind::from_name(value) {
                Some(kind) => those(&|node| node.kind == kind),
                None => Err(Diagnostic::error(format!("`{value}` is no resource type"))
                    .suggest(value, Kind::all().map(Kind::name))),
            },
            "test_name" => those(&|node| match node.generic_test() {
                Some(test) => pattern.matches(&test.name),
                None => node.kind == Kind::UnitTest && pattern.matches(&node.name),
            }),
            "test_type" => match value {
                "generic" | "schema" => those(&|node| node.generic_test().is_some()),
                "singular" => {
                    those(&|node| node.kind == Kind::Test && node.generic_test().is_none())
                }
                "data" => those(&|node| node.kind == Kind::Test),
                "unit" => those(&|node| node.kind == Kind::UnitTest),
                _ => bail!("`test_type` is generic, singular, data or unit, not `{value}`"),
            },
            "version" => {
                let wanted = match value {
                    "latest" => Some(Ordering::Equal),
                    "prerelease" => Some(Ordering::Greater),
                    "old" => Some(Ordering::Less),
                    "none" => None,
                    _ => bail!("`version` is latest, prerelease, old or none, not `{value}`"),
                };
                those(&|node| {
                    node.kind == Kind::Model
                        && node.version().map(|v| compare_versions(&v.this, &v.latest)) == wanted
                })
            }
            "source" => {
                let [package, source, table] = match value.split('.').collect::<Vec<_>>()[..] {
                    [source] => ["*", source, "*"],
                    [source, table] => ["*", source, table],
                    [package, source, table] => [package, source, table],
                    _ => {
                        bail!("`source:{value}` has too many parts: it is [package.]source[.table]")
                    }
                }
                .map(Pattern::new);
                let source_name = |node: &Node| {
                    node.fqn
                        .get(node.fqn.len().wrapping_sub(2))
                        .is_some_and(|name| source.matches(name))
                };
                those(&|node| {
                    node.kind == Kind::Source
                        && package.matches(&node.package)
                        && source_name(node)
                        && table.matches(&node.name)
                })
            }
            "exposure" | "metric" | "semantic_model" | "saved_query" | "unit_test" => {
                let (package, name) = value.split_once('.').unwrap_or(("*", value));
                let (package, name) = (Pattern::new(package), Pattern::new(name));
                those(&|node| {
                    node.kind.name() == method
                        && package.matches(&node.package)
                        && name.matches(&node.name)
                })
            }
            "state" => {
                let globals = &self.parsed.globals;
                let comparison = super::modified::Comparison::new(saved()?, self.parsed, value)?;
                if matches!(value, "modified" | "unmodified" | "modified.contract") {
                    contracts::check(saved()?.nodes()?, manifest, &globals.invocation)?;
                }
                those(&|node| comparison.selects(node))
            }
            "result" => {
                let statuses = saved()?.statuses()?;
                those(&|node| statuses.get(&*node.id).is_some_and(|status| status == value))
            }
            "source_status" if value == "fresher" => {
                let fresher = saved()?.fresher_sources()?;
                those(&|node| fresher.iter().any(|id| **id == *node.id))
            }
            "source_status" => bail!("`source_status` is fresher, not `{value}`"),
            _ => {
                let error = Diagnostic::error(format!("`{method}` is no selection method"));
                Err(error
                    .hint(format!("the methods are {}", METHODS.replace(' ', ", ")))
                    .suggest(method, METHODS.split(' ')))
            }
        }
    }
}

fn is_or_holds(config: &Json, wanted: &str, ignores_case: bool) -> bool {
    match config {
        Json::String(text) => text == wanted || (ignores_case && text.eq_ignore_ascii_case(wanted)),
        Json::Bool(flag) => flag.to_string().eq_ignore_ascii_case(wanted),
        Json::Array(items) => items.iter().any(|item| is_or_holds(item, wanted, ignores_case)),
        _ => false,
    }
}

/// A name, or the leading parts of a fully qualified one, of which the last may be a pattern.
struct Fqn<'f> {
    whole: &'f str,
    literal_parts: Vec<&'f str>,
    rest: Option<Pattern<'f>>,
}

impl<'f> Fqn<'f> {
    fn new(whole: &'f str) -> Fqn<'f> {
        let literal_parts: Vec<_> =
            whole.split('.').take_while(|part| !has_wildcard(part)).collect();
        let rest = whole
            .get(literal_parts.iter().map(|part| part.len() + 1).sum::<usize>()..)
            .map(Pattern::new);
        Fqn { whole, literal_parts, rest }
    }

    fn matches(&self, fqn: &[String], node: &Node) -> bool {
        if node.name == self.whole {
            return true;
        }
        if let (Some(_), [.., name, version]) = (node.version(), fqn) {
            let last_two: Vec<_> = self.whole.rsplit('.').take(2).collect();
            if last_two.into_iter().rev().collect::<Vec<_>>().join("_")
                == format!("{name}_{version}")
            {
                return true;
            }
        }
        let mut parts = fqn.iter().flat_map(|part| part.split('.'));
        self.literal_parts.iter().all(|wanted| parts.next() == Some(wanted))
            && self.rest.as_ref().is_none_or(|rest| {
                let remaining: Vec<_> = parts.collect();
                (!remaining.is_empty() && rest.matches(&remaining.join(".")))
                    || (!self.whole.contains('.') && rest.matches(&node.name))
            })
    }
}

//! A selection as it is written: on the command line, or in `selectors.yml`.

use std::sync::Arc;

use super::pattern::Pattern;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::project::yaml::Yaml;
use crate::project::{BaseContext, plain_text};

/// How deep named selectors may refer to each other, and how many criteria they may come to.
pub const MAX_SELECTOR_DEPTH: usize = 250;
pub const MAX_CRITERIA: usize = 100_000;

/// Which tests come along with the nodes that they test.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Indirect {
    #[default]
    Eager,
    Cautious,
    Buildable,
    Empty,
}

impl Indirect {
    /// In any case.
    pub fn from_name(name: &str) -> Option<Indirect> {
        match name.to_ascii_lowercase().as_str() {
            "eager" => Some(Indirect::Eager),
            "cautious" => Some(Indirect::Cautious),
            "buildable" => Some(Indirect::Buildable),
            "empty" => Some(Indirect::Empty),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Spec {
    All,
    One(Criterion),
    Union(Vec<Spec>),
    Intersection(Vec<Spec>),
    Difference(Box<Spec>, Box<Spec>),
}

#[derive(Clone, Debug, Default)]
pub struct Criterion {
    pub written: String,
    pub method: String,
    pub value: String,
    /// How many steps up, and how many down.
    pub parents: usize,
    pub children: usize,
    /// `@`: the descendants, and all that they need.
    pub childrens_parents: bool,
    pub indirect: Option<Indirect>,
    /// For the method `selector`, what the selectors of that name say.
    pub named: Option<Box<Spec>>,
}

impl Spec {
    /// Spaces separate alternatives, and commas conditions that must all hold.
    pub fn from_arguments(select: &[String], exclude: &[String]) -> Result<Spec> {
        let union = |arguments: &[String]| {
            let all = |word: &str| {
                word.split(',')
                    .map(|text| Criterion::parse(text).map(Spec::One))
                    .collect::<Result<_>>()
            };
            let words = arguments.iter().flat_map(|argument| argument.split_whitespace());
            words
                .map(|word| all(word).map(Spec::Intersection))
                .collect::<Result<_>>()
                .map(Spec::Union)
        };
        let included = if select.is_empty() { Spec::All } else { union(select)? };
        Ok(Spec::Difference(Box::new(included), Box::new(union(exclude)?)))
    }

    /// Looks up each `selector:NAME` in `selectors.yml`.
    pub fn with_named(
        mut self,
        file: Option<&Yaml>,
        base_context: &Arc<BaseContext>,
    ) -> Result<Spec> {
        Reader::new(file, base_context)?.look_up(&mut self, 0)?;
        Ok(self)
    }

    /// The selector of this name, or the default one if the file has one.
    pub fn from_file(
        file: Option<&Yaml>,
        name: Option<&str>,
        base_context: &Arc<BaseContext>,
    ) -> Result<Option<Spec>> {
        let mut reader = Reader::new(file, base_context)?;
        if let Some(name) = name {
            return reader.named(name, 0).map(Some);
        }
        for selector in reader.selectors {
            if selector
                .get("default")
                .map(|default| base_context.render(default))
                .transpose()?
                .is_some_and(|default| default == true)
            {
                return reader
                    .definition(selector.require("definition", "a selector")?, 0)
                    .map(Some);
            }
        }
        Ok(None)
    }

    /// What it leaves out on purpose.
    pub fn exclusions(&self) -> Vec<&Spec> {
        match self {
            Spec::Difference(included, excluded) => {
                [included.exclusions(), vec![&**excluded]].concat()
            }
            Spec::Union(parts) | Spec::Intersection(parts) => {
                parts.iter().flat_map(Spec::exclusions).collect()
            }
            Spec::One(Criterion { named: Some(named), .. }) => named.exclusions(),
            Spec::All | Spec::One(_) => Vec::new(),
        }
    }
}

impl Criterion {
    /// `[@][N+][method:]value[+N]`
    fn parse(written: &str) -> Result<Criterion> {
        let depth =
            |digits: &str| if digits.is_empty() { Some(usize::MAX) } else { digits.parse().ok() };
        let rest = written.strip_prefix('@').unwrap_or(written);
        let childrens_parents = rest.len() < written.len();
        let (parents, rest) = rest
            .split_once('+')
            .and_then(|(digits, rest)| Some((depth(digits)?, rest)))
            .unwrap_or((0, rest));
        let (rest, children) = rest
            .rsplit_once('+')
            .and_then(|(rest, digits)| Some((rest, depth(digits)?)))
            .unwrap_or((rest, 0));
        if childrens_parents && children > 0 {
            bail!(
                "`{written}` has both `@` and a `+` after it, and `@` takes the descendants already"
            );
        }
        let is_method =
            |method: &str| method.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        let (method, value) = match rest.split_once(':') {
            Some((method, value)) if is_method(method) => (method, value),
            _ if rest.contains('/') => ("path", rest),
            _ if [".sql", ".py", ".csv"]
                .iter()
                .any(|ending| rest.to_lowercase().ends_with(ending)) =>
            {
                ("file", rest)
            }
            _ => ("fqn", rest),
        };
        Ok(Criterion {
            written: written.to_owned(),
            method: method.to_owned(),
            value: value.to_owned(),
            parents,
            children,
            childrens_parents,
            indirect: None,
            named: None,
        })
    }
}

struct Reader<'r> {
    selectors: &'r [Yaml],
    base_context: &'r Arc<BaseContext>,
    criteria: usize,
}

impl<'r> Reader<'r> {
    fn new(file: Option<&'r Yaml>, base_context: &'r Arc<BaseContext>) -> Result<Reader<'r>> {
        let selectors = file.map_or(Ok(&[][..]), |file| file.list("selectors"))?;
        Ok(Reader { selectors, base_context, criteria: 0 })
    }

    fn look_up(&mut self, spec: &mut Spec, depth: usize) -> Result<()> {
        match spec {
            Spec::One(criterion) if criterion.method == "selector" => {
                criterion.named = Some(Box::new(self.matching(&criterion.value, depth)?));
                Ok(())
            }
            Spec::All | Spec::One(_) => Ok(()),
            Spec::Union(parts) | Spec::Intersection(parts) => {
                parts.iter_mut().try_for_each(|part| self.look_up(part, depth))
            }
            Spec::Difference(included, excluded) => {
                self.look_up(included, depth).and_then(|()| self.look_up(excluded, depth))
            }
        }
    }

    /// All whose names fit the pattern, as one.
    fn matching(&mut self, wanted: &str, depth: usize) -> Result<Spec> {
        let pattern = Pattern::new(wanted);
        let names = self.selectors.iter().filter_map(|selector| selector.get("name")?.as_str());
        let names: Vec<&str> = names.filter(|name| pattern.matches(name)).collect();
        match names[..] {
            [] => self.named(wanted, depth),
            [only] => self.named(only, depth),
            _ => names
                .iter()
                .map(|name| self.named(name, depth))
                .collect::<Result<_>>()
                .map(Spec::Union),
        }
    }

    fn named(&mut self, name: &str, depth: usize) -> Result<Spec> {
        let names = || self.selectors.iter().filter_map(|selector| selector.get("name")?.as_str());
        let Some(found) = self
            .selectors
            .iter()
            .find(|selector| selector.get("name").and_then(Yaml::as_str) == Some(name))
        else {
            let error = Diagnostic::error(format!("selectors.yml has no selector `{name}`"));
            return Err(error
                .hint(format!("it has: {}", names().collect::<Vec<_>>().join(", ")))
                .suggest(name, names()));
        };
        self.definition(found.require("definition", "a selector")?, depth + 1)
    }

    fn definition(&mut self, yaml: &Yaml, depth: usize) -> Result<Spec> {
        // One text may hold any number of them.
        self.criteria += yaml.as_str().map_or(1, |text| text.split([' ', ',']).count());
        if depth > MAX_SELECTOR_DEPTH {
            return Err(yaml.error(format!("selectors refer to each other in a cycle, or past the limit of {MAX_SELECTOR_DEPTH} levels")));
        }
        if self.criteria > MAX_CRITERIA {
            return Err(yaml.error(format!(
                "this selector expands past the limit of {MAX_CRITERIA} criteria"
            )));
        }
        if !yaml.is_map() {
            let spec = Spec::from_arguments(&[self.base_context.text(yaml)?], &[]);
            let spec = spec.and_then(|mut spec| self.look_up(&mut spec, depth).map(|()| spec));
            return spec.map_err(|error| error.at(&yaml.place));
        }
        let mut excluded: Vec<&Yaml> = yaml.list("exclude")?.iter().collect();
        let included =
            match ["union", "intersection"].into_iter().find(|key| yaml.get(key).is_some()) {
                Some(key) => {
                    let mut parts = Vec::new();
                    for part in yaml.list(key)? {
                        match part.entries() {
                            [only] if &*only.name == "exclude" => {
                                excluded.extend(part.list("exclude")?)
                            }
                            _ => parts.push(self.definition(part, depth + 1)?),
                        }
                    }
                    if key == "union" { Spec::Union(parts) } else { Spec::Intersection(parts) }
                }
                None => self.criterion(yaml, depth)?,
            };
        let excluded = excluded
            .into_iter()
            .map(|part| self.definition(part, depth + 1))
            .collect::<Result<Vec<_>>>()?;
        Ok(if excluded.is_empty() {
            included
        } else {
            Spec::Difference(Box::new(included), Box::new(Spec::Union(excluded)))
        })
    }

    /// `{method: tag, value: daily, ...}` or `{tag: daily}`.
    fn criterion(&mut self, yaml: &Yaml, depth: usize) -> Result<Spec> {
        let given = self.base_context.render(yaml)?;
        let (method, value) = match (given.get("method").zip(given.get("value")), yaml.entries()) {
            (Some((method, value)), _) => (plain_text(method), plain_text(value)),
            (None, [only]) => (only.name.to_string(), plain_text(&given[&*only.name])),
            _ => {
                return Err(yaml
                    .error("a selector needs `method` and `value`, or `union` or `intersection`"));
            }
        };
        let mut criterion = Criterion::parse(&format!("{method}:{value}"))?;
        let steps = |key: &str| {
            given[format!("{key}_depth")].as_u64().map_or(usize::MAX, |steps| steps as usize)
        };
        criterion.parents =
            if given["parents"] == true { steps("parents") } else { criterion.parents };
        criterion.children =
            if given["children"] == true { steps("children") } else { criterion.children };
        criterion.childrens_parents = given["childrens_parents"] == true;
        if let Some(name) = given["indirect_selection"].as_str() {
            let unknown =
                || yaml.error("`indirect_selection` is eager, cautious, buildable or empty");
            criterion.indirect = Some(Indirect::from_name(name).ok_or_else(unknown)?);
        }
        if method == "selector" {
            let named =
                self.matching(&criterion.value, depth).map_err(|error| error.at(&yaml.place))?;
            if criterion.parents == 0 && criterion.children == 0 && !criterion.childrens_parents {
                return Ok(named);
            }
            criterion.named = Some(Box::new(named));
        }
        Ok(Spec::One(criterion))
    }
}

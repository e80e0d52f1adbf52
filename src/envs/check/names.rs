//! Rules about where things land. Names are matched by whole words, so `devices` is not dev.

use std::sync::Arc;

use super::{Finding, Subject};
use crate::HashMap;
use crate::diagnostic::{Place, Result};
use crate::envs::explain::{self, NameStory};
use crate::envs::{Environment, resolved};
use crate::manifest::{ConfigKey, Materialization, Node};
use crate::parse::Parsed;
use crate::project::{Input, PackageId, TargetRole};

/// What follows `dbt_` in the schemas of well-known packages and conventions.
const NOT_PEOPLE: &str = "artifacts audit project test tests utils metadata metrics meta snapshots seeds prod production ci cloud pr \
    staging stg marts logs monitoring results elementary expectations observability docs internal tmp temp raw";

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn holds_words(name: &str, part: &str) -> bool {
    let part = words(part);
    !part.is_empty() && words(name).windows(part.len()).any(|window| window == part)
}

/// The variable's name, if it tells who is running.
fn user_variable(input: &Input) -> Option<&str> {
    let Input::Env(name) = input else { return None };
    words(name)
        .iter()
        .any(|word| ["user", "username", "logname", "developer"].contains(&word.as_str()))
        .then_some(name)
}

fn with_relations(parsed: &Parsed) -> impl Iterator<Item = &Arc<Node>> {
    parsed.manifest.nodes().iter().filter(|node| node.has_relation())
}

/// Each place that has a say in this part of a name, with what it read: the config, the naming
/// macro, and the profile if the target's own name is in it.
fn influences<'s>(story: &NameStory<'s>, node: &'s Node) -> Vec<(&'s Place, Vec<&'s Input>)> {
    let config = node
        .config
        .origin(story.part)
        .map(|setting| (&setting.place, setting.inputs.iter().collect()));
    let naming = story.made_by.map(|info| (&info.definition.whole, story.inputs.clone()));
    let profile = story
        .default
        .filter(|(default, _)| story.value.contains(default))
        .and_then(|(_, origin)| origin);
    [config, profile.map(|origin| (&origin.place, origin.inputs.iter().collect())), naming]
        .into_iter()
        .flatten()
        .collect()
}

/// Where the user's name gets into this part of a name, and through which variable.
fn user_dependence<'s>(story: &NameStory<'s>, node: &'s Node) -> Option<(Place, &'s str)> {
    // A macro may read the variable and use it only for dev.
    let shows = |variable: &&str| {
        std::env::var(variable).ok().map(|user| {
            words(&user).first().is_some_and(|name| story.value.to_lowercase().contains(name))
        })
    };
    influences(story, node).into_iter().find_map(|(place, inputs)| {
        let is_macro =
            story.made_by.is_some_and(|info| std::ptr::eq(&info.definition.whole, place));
        let variable = inputs
            .into_iter()
            .filter_map(user_variable)
            .find(|variable| !is_macro || shows(variable) == Some(true))?;
        Some((if is_macro { place.narrowed_to(variable) } else { place.clone() }, variable))
    })
}

pub fn target_collision(subject: &Subject) -> Result<Vec<Finding>> {
    let mut owners = HashMap::default();
    let mut findings = Vec::new();
    for (environment, parsed) in resolved(subject.environments) {
        let mut identities = HashMap::default();
        for node in with_relations(parsed) {
            let Some(database) = identities
                .entry(&node.database)
                .or_insert_with(|| parsed.globals.target.identity_of(&node.database))
                .clone()
            else {
                continue;
            };
            let first: &Environment = owners
                .entry((database, node.schema.to_lowercase(), node.alias.to_lowercase()))
                .or_insert(environment);
            if first.name != environment.name && !is_another_login(first, environment, parsed) {
                // Where each target is run, the variable may well have another value.
                let variable = database_variable(node, parsed);
                let message = format!(
                    "the targets `{}` and `{}` both write {}.{} in one database{}",
                    first.name,
                    environment.name,
                    node.schema,
                    node.alias,
                    variable
                        .map(|name| format!(", with {name} as it is set here"))
                        .unwrap_or_default()
                );
                let fixed =
                    [ConfigKey::TargetSchema, ConfigKey::Schema].into_iter().find_map(|key| {
                        node.config.origin(key).filter(|setting| setting.value == *node.schema)
                    });
                let place = fixed.map_or(&parsed.globals.target.place, |setting| &setting.place);
                findings.push(
                    Finding::new(
                        place,
                        message,
                        "give each target a database or schemas of its own",
                    )
                    .of(node)
                    .within(environment)
                    .caused_by(pair(first, environment))
                    .only_a_warning_if(variable.is_some()),
                );
            }
        }
    }
    findings.extend(export_collisions(subject));
    Ok(findings)
}

fn pair(first: &Environment, second: &Environment) -> String {
    format!("{} and {}", first.name, second.name)
}

/// As `prod_service_account` is beside `prod`: one warehouse environment, with other credentials.
fn is_another_login(first: &Environment, second: &Environment, parsed: &Parsed) -> bool {
    !parsed.globals.target.is_duckdb()
        && first.role == second.role
        && first.role != TargetRole::Dev
        && (holds_words(&first.name, &second.name) || holds_words(&second.name, &first.name))
}

/// An environment variable that is set, and has a say in the node's database.
fn database_variable<'p>(node: &'p Node, parsed: &'p Parsed) -> Option<&'p str> {
    let stories = explain::naming(node, parsed);
    let story = stories.iter().find(|story| story.part == ConfigKey::Database)?;
    let of_snapshot = node.config.origin(ConfigKey::TargetDatabase).map(|setting| &setting.inputs);
    let inputs = influences(story, node).into_iter().flat_map(|(_, inputs)| inputs);
    inputs.chain(of_snapshot.into_iter().flatten()).find_map(|input| match input {
        Input::Env(name) if user_variable(input).is_none() => {
            std::env::var_os(name).map(|_| name.as_str())
        }
        _ => None,
    })
}

fn export_collisions(subject: &Subject) -> Vec<Finding> {
    let mut owners = HashMap::default();
    let mut findings = Vec::new();
    for (environment, parsed) in
        resolved(subject.environments).filter(|(_, parsed)| parsed.globals.target.is_duckdb())
    {
        let target = &parsed.globals.target;
        for node in
            with_relations(parsed).filter(|node| node.materialized() == Materialization::External)
        {
            let usual =
                || format!("{}/{}", target.text("external_root").unwrap_or("."), node.alias);
            let location = node.config.text(ConfigKey::Location).map_or_else(usual, String::from);
            // Jinja that is left in it is rendered only as the model runs.
            if crate::jinja::has_jinja(&location) {
                continue;
            }
            let location = location.trim_start_matches("./").to_owned();
            let first: &Environment = owners.entry(location.clone()).or_insert(environment);
            if first.name != environment.name {
                let message = format!(
                    "the targets `{}` and `{}` both export to {location}",
                    first.name, environment.name
                );
                let place = node
                    .config
                    .origin(ConfigKey::Location)
                    .map_or(&target.place, |setting| &setting.place);
                let fix = "give each target an `external_root` of its own, and build any `location` from it";
                let finding = Finding::new(place, message, fix).of(node).within(environment);
                findings.push(finding.caused_by(pair(first, environment)));
            }
        }
    }
    findings
}

pub fn hardcoded_schema(subject: &Subject) -> Result<Vec<Finding>> {
    let is_shared = |schema: &str| {
        resolved(subject.environments).any(|(other, parsed)| {
            other.role != TargetRole::Dev && parsed.globals.target.schema == schema
        })
    };
    let dev_schemas =
        subject.with_role(TargetRole::Dev).map(|(_, parsed)| &parsed.globals.target.schema);
    let dev_schemas: Vec<_> =
        dev_schemas.filter(|schema| words(schema).len() > 1 && !is_shared(schema)).collect();
    let follows_dbts_convention = dev_schemas.iter().any(|schema| schema.starts_with("dbt_"));
    let is_personal = |schema: &str| match &words(schema)[..] {
        [dbt, name, rest @ ..] if dbt == "dbt" && !NOT_PEOPLE.split(' ').any(|word| word == name) => {
            follows_dbts_convention || name == "dev" || rest.iter().any(|word| word == "dev")
        }
        _ => false,
    } || dev_schemas.iter().any(|dev| holds_words(schema, dev) && words(dev).iter().any(|word| word == "dev" || word == "dbt"));
    let mut findings = Vec::new();
    for (environment, node) in subject.own_rows().flat_map(|row| subject.cells(row)) {
        for key in [ConfigKey::Schema, ConfigKey::TargetSchema] {
            let spelled_out = node.config.origin(key).and_then(|setting| {
                setting.value.as_str().filter(|schema| setting.place.text().contains(schema))
            });
            findings.extend(spelled_out.filter(|schema| is_personal(schema)).map(|schema| {
                let fix = "give only the layer, such as `marts`; the target's schema supplies the developer";
                Finding::about(node, key, format!("`{schema}` is one developer's schema, and everyone would build in it"), fix).within(environment)
            }));
        }
    }
    Ok(findings)
}

pub fn personal_name_in_prod(subject: &Subject) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (environment, parsed) in subject.with_role(TargetRole::Prod) {
        for node in with_relations(parsed) {
            let fault = |story: &NameStory| {
                if let Some((place, variable)) = user_dependence(story, node) {
                    return Some((place, format!("depends on who runs it, through {variable}")));
                }
                let is_its_own_word =
                    |word: &str| story.part == ConfigKey::Alias && holds_words(&node.name, word);
                let word = ["dev", "ci"]
                    .into_iter()
                    .find(|word| holds_words(story.value, word) && !is_its_own_word(word))?;
                let places = influences(story, node).into_iter().map(|(place, _)| place);
                let place = places
                    .min_by_key(|place| !holds_words(place.line_and_column().0, word))
                    .unwrap_or(&node.place);
                Some((place.clone(), format!("says `{word}`")))
            };
            let found = explain::naming(node, parsed)
                .iter()
                .find_map(|story| Some((story.part, story.value, fault(story)?)));
            findings.extend(found.map(|(part, value, (place, why))| {
                let message = format!("in `{}`, the {part} `{value}` {why}", environment.name);
                Finding::new(&place, message, "give prod a fixed name of its own")
                    .of(node)
                    .within(environment)
            }));
        }
    }
    Ok(findings)
}

pub fn ci_reads_user(subject: &Subject) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (environment, parsed) in subject.with_role(TargetRole::Ci) {
        let target = &parsed.globals.target;
        let origins = target
            .naming_origins()
            .into_iter()
            .chain([target.origin("attach"), target.origin("external_root")])
            .flatten();
        let in_profile = origins.filter_map(|origin| {
            Some((origin.place.clone(), origin.inputs.iter().find_map(user_variable)?))
        });
        let in_names = with_relations(parsed)
            .flat_map(|node| {
                explain::naming(node, parsed).map(|story| user_dependence(&story, node))
            })
            .flatten();
        findings.extend(in_profile.chain(in_names).map(|(place, variable)| {
            let message = format!(
                "the CI target `{}` reads {variable}, which a runner sets to anything or nothing",
                environment.name
            );
            Finding::new(&place, message, "use a fixed name, or the pull request's number")
                .within(environment)
        }));
    }
    Ok(findings)
}

pub fn shared_dev_schema(subject: &Subject) -> Result<Vec<Finding>> {
    let root = &subject.workspace.project.root().root;
    let checkout = root.canonicalize().unwrap_or(root.clone());
    let is_shared = |parsed: &Parsed| {
        let target = &parsed.globals.target;
        let is_own_file =
            target.file_of(&target.database).is_some_and(|file| file.starts_with(&checkout))
                || target.path().starts_with('~');
        let varies = |node: &Arc<Node>| {
            let is_variable = |input: &&Input| !matches!(input, Input::Target);
            explain::naming(node, parsed).iter().any(|story| {
                influences(story, node).iter().any(|(_, inputs)| inputs.iter().any(is_variable))
            })
        };
        !is_own_file
            && !target.is_in_memory(&target.database)
            && !with_relations(parsed).all(varies)
    };
    let finding = |(environment, parsed): (&Environment, &Parsed)| {
        let target = &parsed.globals.target;
        let place = target
            .naming_origins()
            .into_iter()
            .flatten()
            .last()
            .map_or(&target.place, |origin| &origin.place);
        let message = format!(
            "every developer's `{}` builds the same names in one database outside the checkout",
            environment.name
        );
        Finding::new(
            place,
            message,
            "put the developer in the schema: \"dbt_{{ env_var('USER') }}\"",
        )
        .within(environment)
    };
    Ok(subject
        .with_role(TargetRole::Dev)
        .filter(|(_, parsed)| is_shared(parsed))
        .map(finding)
        .collect())
}

pub fn prefixed_prod_schema(subject: &Subject) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (environment, parsed) in subject.with_role(TargetRole::Prod).filter(|(_, parsed)| {
        parsed.globals.macros.is_ours(PackageId::ROOT, "generate_schema_name")
    }) {
        for node in
            with_relations(parsed).filter(|node| node.package == *parsed.globals.root_name())
        {
            let custom = node.config.text(ConfigKey::Schema).filter(|custom| {
                node.schema == format!("{}_{custom}", parsed.globals.target.schema)
            });
            findings.extend(custom.map(|custom| {
                let message = format!(
                    "`{}` gets the schema `{}`, and not `{custom}`",
                    environment.name, node.schema
                );
                Finding::about(
                    node,
                    ConfigKey::Schema,
                    message,
                    "override `generate_schema_name`, so that prod uses a custom schema as it is",
                )
                .within(environment)
                .project_wide()
            }));
        }
    }
    Ok(findings)
}

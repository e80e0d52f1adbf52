//! Tells which parts of a profile are passwords, tokens and keys.

use std::sync::Arc;

use super::base_context::{BaseContext, Input};
use super::text::plain_text;
use super::yaml::{Entry, Shape, Yaml};
use crate::Json;
use crate::diagnostic::{Diagnostic, Place};
use crate::secrets::{MASK, Origin, SECRET_PREFIX, Secrets, is_sensitive};

/// The credentials inside a URL or connection string: `user:PASSWORD@host`, `token='TOKEN'`.
fn embedded_secrets(text: &str) -> impl Iterator<Item = &str> {
    let values = text.match_indices('=').filter_map(|(at, _)| {
        let before = text[..at].trim_end();
        let start = before.rfind(['?', '&', ';', ' ', ':', '=']).map_or(0, |found| found + 1);
        let rest = text[at + 1..].trim_start();
        // A pair ends as it began, so in `user=a password=b&c` the `&` is a part of the password.
        let (rest, ends) = match (rest.strip_prefix('\''), before[..start].chars().last()) {
            (Some(quoted), _) => (quoted, "'"),
            _ if before[..start].trim_end().ends_with(';') => (rest, ";"),
            (_, Some('?' | '&')) => (rest, "&"),

            (_, Some(' ')) => (rest, " "),
            _ if is_followed_by_a_pair(rest) => (rest, "&;"),
            _ => (rest, " "),
        };
        let value = rest.split(|c| ends.contains(c)).next()?;
        is_sensitive(&before[start..]).then_some(value)
    });
    password_in_url(text).into_iter().chain(values).filter(|secret| !secret.is_empty())
}

/// Whether what comes after the first `&` or `;` reads as another `key=value`.
fn is_followed_by_a_pair(value: &str) -> bool {
    let next = value.split_once(['&', ';']).and_then(|(_, rest)| rest.split_once('='));
    next.is_some_and(|(key, _)| !key.trim_start().contains(' '))
}

fn password_in_url(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    let host = rest.split('/').next()?;
    // What follows a colon and is no port is a password, even one with a slash in it.
    let is_cut_short = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let (user, _) = match host.rsplit_once('@') {
        None if is_cut_short => rest.split_once('@')?,
        found => found?,
    };
    match user.split_once(':') {
        Some((_, password)) => Some(password),
        // On the web a lone name is a token. Elsewhere it is a user's, or a container's.
        None => scheme.contains("http").then_some(user),
    }
}

pub fn register(key: &str, value: &Json, secrets: &Secrets) {
    match value {
        Json::Array(items) => items.iter().for_each(|item| register(key, item, secrets)),
        Json::Object(fields) => {
            fields.iter().for_each(|(key, value)| register(key, value, secrets))
        }
        Json::Null | Json::Bool(_) => {}
        // A word that only says whose key is meant.
        _ if key.ends_with("_id") && plain_text(value).chars().all(char::is_alphabetic) => {}
        // An option of an attachment has quotes of its own.
        _ if is_sensitive(key) => {
            let text = plain_text(value);
            let bare = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
            secrets.add(bare.unwrap_or(&text), Origin::Profile);
            embedded_secrets(&text).for_each(|secret| secrets.add(secret, Origin::Profile));
        }
        _ => embedded_secrets(value.as_str().unwrap_or_default())
            .for_each(|secret| secrets.add(secret, Origin::Profile)),
    }
}

/// Value by value, so that one that cannot be rendered here hides no other.
pub fn register_written(key: &str, yaml: &Yaml, context: &Arc<BaseContext>) {
    match &yaml.shape {
        Shape::List(items) => items.iter().for_each(|item| register_written(key, item, context)),
        Shape::Map(entries) => {
            entries.iter().for_each(|entry| register_written(&entry.name, &entry.value, context))
        }
        _ => context
            .render(yaml)
            .iter()
            .for_each(|value| register(key, value, &context.invocation.secrets)),
    }
}

/// Text that was made from a secret variable, and no longer spells it, is a secret as a whole.
pub fn register_if_derived(value: &Json, inputs: &[Input], secrets: &Secrets) {
    let is_secret = |input: &Input| matches!(input, Input::Env(name) if name.starts_with(SECRET_PREFIX) && std::env::var_os(name).is_some());
    let is_spelled_in = |input: &Input, text: &str| {
        is_secret(input)
            && matches!(input, Input::Env(name) if std::env::var(name).is_ok_and(|secret| text.contains(secret.trim())))
    };
    if let Some(text) = value.as_str()
        && inputs.iter().any(is_secret)
        && !inputs.iter().any(|input| is_spelled_in(input, text))
    {
        secrets.add(text, Origin::Profile);
    }
}

/// An error in rendering `field`, without the words of a credential that was taken for Jinja.
pub fn unquoting(error: Diagnostic, field: &Entry) -> Diagnostic {
    fn is_in_credential(place: &Place, key: &str, value: &Yaml) -> bool {
        let is_here = |item: &Yaml| {
            (item
                .as_str()
                .is_some_and(|text| is_sensitive(key) || embedded_secrets(text).count() > 0)
                && item.place.range().contains(&place.range().start))
                || item
                    .entries()
                    .iter()
                    .any(|entry| is_in_credential(place, &entry.name, &entry.value))
        };
        value.one_or_many().iter().any(is_here)
    }
    let names_a_variable = error.message.contains("variable `");
    match &error.place {
        Some(place) if !names_a_variable && is_in_credential(place, &field.name, &field.value) => {
            Diagnostic::error("this credential is read as Jinja, and has a mistake in it")
                .at(place)
                .hint("if its braces are a part of it, read it with env_var('DBT_ENV_SECRET_...')")
        }
        _ => error,
    }
}

pub fn without_secrets(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_secrets).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, v)| (key, if is_sensitive(key) { MASK.into() } else { without_secrets(v) }))
            .collect(),
        Json::String(text) => embedded_secrets(text)
            .fold(text.clone(), |text, secret| text.replace(secret, MASK))
            .into(),
        other => other.clone(),
    }
}

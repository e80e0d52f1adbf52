//! The settings that MotherDuck reads as it connects, and that cannot wait for the others.

use percent_encoding::percent_decode_str;

use super::Step;
use crate::Json;
use crate::diagnostic::Result;
use crate::project::{Target, is_motherduck, plain_text};
use crate::sql::literal;

/// In the order in which they are set, since the last locks the configuration.
const SETTINGS: [&str; 3] = ["motherduck_token", "motherduck_attach_mode", "motherduck_saas_mode"];

/// The setting that `key` stands for. Each may be given in capitals, and without its prefix.
pub fn setting_named(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    SETTINGS.into_iter().find(|name| *name == key || name.strip_prefix("motherduck_") == Some(&key))
}

#[derive(Default)]
pub struct MotherDuck {
    /// By their full names, in order.
    pub settings: Vec<(String, String)>,
}

impl MotherDuck {
    pub fn of(target: &Target) -> Result<MotherDuck> {
        let in_paths = target.databases().flat_map(|name| {
            let path = target.path_of(&name).filter(|path| is_motherduck(path));
            let query = path.and_then(|path| path.split_once('?')).map_or("", |(_, query)| query);
            let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
            pairs.map(|(key, value)| {
                (key, percent_decode_str(value).decode_utf8_lossy().into_owned())
            })
        });
        let in_mappings = ["config_options", "settings"]
            .into_iter()
            .filter_map(|key| target.fields.get(key)?.as_object())
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.as_str(), plain_text(value)));
        let token = target.text(SETTINGS[0]).filter(|token| !token.is_empty());
        let in_settings = target.fields.get("settings").and_then(|all| all[SETTINGS[0]].as_str());
        if token.zip(in_settings).is_some_and(|(one, other)| one != other) {
            let message =
                "`motherduck_token` is given here and under `settings`, and the two differ";
            return Err(target.error(SETTINGS[0], message));
        }
        let at_top = token.map(|token| (SETTINGS[0], token.to_owned()));
        let given: Vec<(&str, String)> = in_paths.chain(in_mappings).chain(at_top).collect();
        let last_given = |name: &str| {
            let (_, value) = given.iter().rfind(|(key, _)| setting_named(key) == Some(name))?;
            Some((name.to_owned(), value.clone()))
        };
        Ok(MotherDuck { settings: SETTINGS.into_iter().filter_map(last_given).collect() })
    }

    /// For an instance that is open already, before it attaches a database of MotherDuck's.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let set =
            |(name, value): &(String, String)| Step::of(format!("set {name} = {}", literal(value)));
        [super::extension::load(&Json::from("motherduck"))]
            .into_iter()
            .chain(self.settings.iter().map(set))
    }
}

//! The logins in `~/.netrc`, which dbt's HTTP client reads too.

use std::path::PathBuf;

use super::http::setting;

#[derive(Default)]
pub struct Entry {
    /// None for `default`, which serves any host.
    machine: Option<String>,
    pub login: String,
    pub password: String,
}

#[derive(Default)]
pub struct Netrc(Vec<Entry>);

impl Netrc {
    /// Empty if there is no file that can be read.
    pub fn load() -> Netrc {
        let home = std::env::home_dir().unwrap_or_default();
        let paths = match setting(&["NETRC"]) {
            Some(path) => vec![PathBuf::from(path)],
            None => vec![home.join(".netrc"), home.join("_netrc")],
        };
        let bytes = paths.iter().find_map(|path| std::fs::read(path).ok());
        bytes.map(|bytes| Netrc::parse(&String::from_utf8_lossy(&bytes))).unwrap_or_default()
    }

    pub fn entry_for(&self, host: &str) -> Option<&Entry> {
        let is_named =
            |entry: &&Entry| entry.machine.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(host));
        self.0.iter().find(is_named).or_else(|| self.0.iter().find(|it| it.machine.is_none()))
    }

    fn parse(mut text: &str) -> Netrc {
        let mut entries: Vec<Entry> = Vec::new();
        while let Some(keyword) = next_word(&mut text) {
            match (keyword.as_str(), entries.last_mut()) {
                ("machine", _) => {
                    let machine = Some(next_word(&mut text).unwrap_or_default());
                    entries.push(Entry { machine, ..Entry::default() });
                }
                ("default", _) => entries.push(Entry::default()),
                ("login" | "user", Some(entry)) => {
                    entry.login = next_word(&mut text).unwrap_or_default()
                }
                ("password", Some(entry)) => {
                    entry.password = next_word(&mut text).unwrap_or_default()
                }
                ("account", _) => drop(next_word(&mut text)),
                ("macdef", _) => text = text.split_once("\n\n").map_or("", |(_, rest)| rest),
                (word, _) if word.starts_with('#') => {
                    text = text.split_once('\n').map_or("", |(_, rest)| rest);
                }
                _ => {}
            }
        }
        Netrc(entries)
    }
}

/// Takes a word from the start of `text`. It may stand in double quotes, and a backslash escapes.
fn next_word(text: &mut &str) -> Option<String> {
    let start = Some(text.trim_start()).filter(|start| !start.is_empty())?;
    let is_quoted = start.starts_with('"');
    let mut rest = start[usize::from(is_quoted)..].chars();
    let mut word = String::new();
    loop {
        // The space after a word stays, since it may be the end of a comment's line.
        *text = rest.as_str();
        match rest.next() {
            Some('"') if is_quoted => {
                *text = rest.as_str();
                return Some(word);
            }
            Some('\\') => word.extend(rest.next()),
            Some(character) if is_quoted || !character.is_whitespace() => word.push(character),
            _ => return Some(word),
        }
    }
}

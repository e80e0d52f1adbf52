//! Values that must appear in no output. They are masked in text, and never in structure: a secret
//! that is also a name or a number is masked only where it stands as a credential.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::RwLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Json;
use crate::diagnostic::{Diagnostic, Place, SourceFile};
use crate::jinja::{Keys, Value, to_json_text};

pub const SECRET_PREFIX: &str = "DBT_ENV_SECRET_";
pub const MASK: &str = "*****";
/// As by Jinja's `urlencode`.
const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
/// Words of our own messages and artifacts. Masking one there would garble them and give it away.
const OUR_WORDS: &str = "dbt duckdb pintail model models seed snapshot source test table view main memory target \
    database schema password secret token true false null none error success pass fail warn skipped run build select";

#[derive(Default)]
pub struct Secrets(RwLock<Vec<Secret>>);

struct Secret {
    value: String,
    spellings: Vec<String>,
    origin: Origin,
    reach: Reach,
    /// Whether a relation of the project has it in its name.
    names_a_relation: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Environment,
    Profile,
}

/// Where a secret is masked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// As in `password=...` and `user:...@host`.
    AsCredential,
    AsWord,
    Everywhere,
}

/// Whether a key of a profile or a connection string holds a password, a token or a key.
pub fn is_sensitive(key: &str) -> bool {
    const WORDS: &str = "pass pwd secrets key keyfile credentials authorization sas sig";
    const ENDINGS: &str = "password passwd passphrase secret token signature apikey privatekey accesskey accountkey secretkey";
    let is_listed = |word: &str| {
        let word = word.to_ascii_lowercase();
        WORDS.split(' ').any(|listed| word == listed)
            || ENDINGS.split(' ').any(|ending| word.ends_with(ending))
    };
    // As in `clientKey`.
    let ends_with_one =
        |word: &str| word.rfind(char::is_uppercase).is_some_and(|at| is_listed(&word[at..]));
    key.eq_ignore_ascii_case("connection_string")
        || key.split(['_', '-']).any(|word| is_listed(word) || ends_with_one(word))
}

impl Secrets {
    pub fn from_environment() -> Secrets {
        let secrets = Secrets::default();
        let variables = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with(SECRET_PREFIX));
        variables.for_each(|(_, value)| secrets.add(&value.to_string_lossy(), Origin::Environment));
        secrets
    }

    pub fn add(&self, value: &str, origin: Origin) {
        // Messages are trimmed, and a key that was read from a file often ends in a line break.
        let value = value.trim();
        let mut all = crate::write(&self.0);
        if value.is_empty() || all.iter().any(|known| known.value == value) {
            return;
        }
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        let reach = match value.len() {
            _ if OUR_WORDS.split(' ').any(|word| word == value) => Reach::AsCredential,
            ..=5 if is_number => Reach::AsCredential,
            1 => Reach::AsCredential,
            ..=8 if value.bytes().all(|byte| byte.is_ascii_lowercase()) => Reach::AsWord,
            length if is_number || length < 5 => Reach::AsWord,
            _ => Reach::Everywhere,
        };
        all.push(Secret {
            value: value.to_owned(),
            spellings: spellings(value),
            origin,
            reach,
            names_a_relation: false,
        });
    }

    pub fn is_empty(&self) -> bool {
        crate::read(&self.0).is_empty()
    }

    /// Keeps these names whole, against the secrets of `origins`.
    pub fn spare<'n>(&self, origins: &[Origin], names: impl Iterator<Item = &'n str>) {
        let mut all = crate::write(&self.0);
        let mut affected: Vec<&mut Secret> =
            all.iter_mut().filter(|secret| origins.contains(&secret.origin)).collect();
        for name in names.take(if affected.is_empty() { 0 } else { usize::MAX }) {
            for secret in affected.iter_mut().filter(|secret| name.contains(&secret.value)) {
                let mut places = name.match_indices(&secret.value);
                let is_a_word_of_it =
                    places.any(|(at, found)| is_whole_word(name, at, at + found.len()));
                secret.reach = secret.reach.min(if is_a_word_of_it {
                    Reach::AsCredential
                } else {
                    Reach::AsWord
                });
            }
        }
    }

    /// Keeps these parts of relations' names whole in JSON, where `--defer` reads them.
    pub fn spare_relations<'n>(&self, parts: impl Iterator<Item = &'n str> + Clone) {
        for secret in crate::write(&self.0).iter_mut() {
            secret.names_a_relation |= parts.clone().any(|part| part.contains(&secret.value));
        }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        masked(text, crate::read(&self.0).iter())
    }

    /// For a file whose only secrets can be those of `DBT_ENV_SECRET_` variables.
    pub fn mask_environment<'t>(&self, text: &'t str) -> Cow<'t, str> {
        masked(
            text,
            crate::read(&self.0).iter().filter(|secret| secret.origin == Origin::Environment),
        )
    }

    /// `json` is a document, or a stretch of one that starts and ends outside any string. Its numbers,
    /// its keys and the names of relations stay as they are.
    pub fn mask_json<'j>(&self, json: &'j str) -> Cow<'j, str> {
        let all = crate::read(&self.0);
        let present: Vec<&Secret> = all
            .iter()
            .filter(|secret| secret.spellings.iter().any(|it| json.contains(it)))
            .collect();
        if present.is_empty() {
            return Cow::Borrowed(json);
        }
        let (mut out, mut rest, mut key) = (String::with_capacity(json.len()), json, String::new());
        while let Some(start) = rest.find('"') {
            let mut strings =
                serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
            let Some(Ok(text)) = strings.next() else { break };
            let (before, literal) = (&rest[..start], &rest[start..start + strings.byte_offset()]);
            rest = &rest[start + literal.len()..];
            let (is_key, own_key) =
                (rest.starts_with(':'), if before.trim() == ":" { key.as_str() } else { "" });
            let names_a_relation =
                matches!(own_key, "database" | "schema" | "alias" | "identifier" | "relation_name")
                    && !text.contains('\'');
            let is_secret_whole =
                || is_sensitive(own_key) && present.iter().any(|secret| secret.value == text);
            let applies = |secret: &&Secret| match is_key {
                true => secret.is_unmistakable(),
                false => !(names_a_relation && secret.names_a_relation),
            };
            let shown = match !is_key && is_secret_whole() {
                true => Cow::Owned(MASK.to_owned()),
                false => masked(&text, present.iter().copied().filter(applies)),
            };
            out += before;
            match shown {
                Cow::Borrowed(_) => out += literal,
                Cow::Owned(shown) => out += &Json::String(shown).to_string(),
            }
            key = text;
        }
        Cow::Owned(out + &masked(rest, present.into_iter().filter(|_| rest.contains('"'))))
    }

    /// Before it is laid out, which cuts long lines and indents others, and so breaks secrets up.
    pub fn mask_diagnostic(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let mask_file = |place: &mut Place| {
            let (file, range) = (&place.file, place.range());
            if let Cow::Owned(text) = self.mask(&file.text) {
                let moved = |at: usize| self.mask(&file.text[..at]).len();
                let range = moved(range.start)..moved(range.end);
                *place = Place::new(&SourceFile::new(&file.name, text), range);
            }
        };
        let mut masked = diagnostic.clone();
        masked.message = self.mask(&diagnostic.message).into_owned();
        masked.place.iter_mut().for_each(mask_file);
        masked.related.iter_mut().for_each(|(_, place)| mask_file(place));
        masked
    }
}

impl Secret {
    /// A password that no name or key could be by chance.
    fn is_unmistakable(&self) -> bool {
        let is_word = self.value.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        self.origin == Origin::Profile && self.reach == Reach::Everywhere && !is_word
    }

    fn is_masked_at(&self, text: &str, start: usize, end: usize) -> bool {
        match self.reach {
            Reach::Everywhere => true,
            Reach::AsWord => is_whole_word(text, start, end) || is_credential(text, start, end),
            Reach::AsCredential => is_credential(text, start, end),
        }
    }
}

fn masked<'t, 's>(text: &'t str, secrets: impl Iterator<Item = &'s Secret>) -> Cow<'t, str> {
    let mut stretches = Vec::new();
    for secret in secrets {
        let found = secret.spellings.iter().flat_map(|spelling| text.match_indices(spelling));
        let found = found.map(|(at, spelling)| (at, at + spelling.len()));
        stretches.extend(found.filter(|(start, end)| secret.is_masked_at(text, *start, *end)));
    }
    if stretches.is_empty() {
        return Cow::Borrowed(text);
    }
    stretches.sort_unstable();
    let (mut out, mut done) = (String::new(), 0);
    for (start, end) in stretches {
        if start >= done {
            out.extend([&text[done..start], MASK]);
        }
        done = done.max(end);
    }
    Cow::Owned(out + &text[done..])
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_whole_word(text: &str, start: usize, end: usize) -> bool {
    let before = &text[..start];
    let follows_a_colour = before.strip_suffix('m').is_some_and(|code| {
        code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with("\x1b[")
    });
    let is_a_fraction =
        before.strip_suffix('.').is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    !is_a_fraction
        && (follows_a_colour || !before.ends_with(is_word_character))
        && !text[end..].starts_with(is_word_character)
}

fn is_credential(text: &str, start: usize, end: usize) -> bool {
    let (before, after) = (&text[..start], &text[end..]);
    let up_to_key = before.trim_end_matches(['=', ':', ' ', '\'', '"', '\\']);
    let key = up_to_key.rsplit(|c| !is_word_character(c) && c != '-').next().unwrap_or_default();
    // As in the totals of a run.
    let is_a_count = key == "PASS" && text[start..end].bytes().all(|byte| byte.is_ascii_digit());
    let is_assigned = !is_a_count && before[up_to_key.len()..].contains(['=', ':', '\'']);
    let is_a_port = key.eq_ignore_ascii_case("port") && up_to_key.len() < before.len();
    (before.ends_with(':') && after.starts_with('@'))
        || (!after.starts_with(is_word_character)
            && (is_a_port || (is_assigned && is_sensitive(key))))
}

/// A secret as it is, and as a template and then an artifact may have escaped it.
fn spellings(secret: &str) -> Vec<String> {
    let with_escapes = |text: &String| {
        let in_sql = format!("'{}'", text.replace('\'', "''"));
        let value = Value::from(text.as_str());
        let python_json = to_json_text(&value, Keys::AsGiven).unwrap_or_else(|_| in_sql.clone());
        [in_sql, Json::from(text.as_str()).to_string(), python_json, value.repr()]
            .map(|quoted| quoted[1..quoted.len() - 1].to_owned())
            .into_iter()
            .chain([text.clone()])
    };
    let in_url = utf8_percent_encode(secret, ESCAPED_IN_URL).to_string();
    let once: BTreeSet<String> = with_escapes(&secret.to_owned()).chain([in_url]).collect();
    once.iter().flat_map(with_escapes).collect::<BTreeSet<_>>().into_iter().collect()
}

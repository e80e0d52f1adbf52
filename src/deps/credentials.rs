//! Finds the credentials in URLs, and keeps them out of messages.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::diagnostic::{Diagnostic, Place, SourceFile};
use crate::secrets::{MASK, Origin, Secrets};

/// The `user:password@` of a URL. A lone token is a user with an empty password.
pub struct Login {
    pub user: String,
    pub password: String,
    /// The URL's scheme and host.
    pub origin: String,
}

/// An HTTP URL without its login, and the login. Other URLs stay whole.
pub fn split_login(url: &str) -> (String, Option<Login>) {
    let split = || {
        let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| is_http(scheme))?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, host) = authority.rsplit_once('@')?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let origin = format!("{scheme}://{host}");
        Some((
            format!("{origin}{path}"),
            Some(Login { user: decode(user), password: decode(password), origin }),
        ))
    };
    split().unwrap_or_else(|| (url.to_owned(), None))
}

/// Has the URL's password or token masked wherever else it may turn up.
pub fn register(url: &str, secrets: &Secrets) {
    if let (_, Some(login)) = split_login(url) {
        secrets.add(
            if login.password.is_empty() { &login.user } else { &login.password },
            Origin::Profile,
        );
    }
}

pub fn mask_logins(text: &str) -> String {
    replace(text, logins(text), |_| MASK.to_owned())
}

/// Queries are masked too, since that is where a signed URL has its key.
pub fn scrub_text(text: &str, secrets: &Secrets) -> String {
    let text = mask_logins(&secrets.mask(text));
    replace(&text, queries(&text), |_| MASK.to_owned())
}

/// Scrubs a message, and the lines of files that are quoted with it.
pub fn scrub(mut diagnostic: Diagnostic, secrets: &Secrets) -> Diagnostic {
    let report = &mut *diagnostic;
    report.message = scrub_text(&report.message, secrets);
    report.hint = report.hint.as_ref().map(|hint| scrub_text(hint, secrets));
    for place in report.place.iter_mut().chain(report.related.iter_mut().map(|(_, place)| place)) {
        // A star for each byte, so that the place still points where it did.
        let stars = |length| "*".repeat(length);
        let text = replace(&place.file.text, logins(&place.file.text), stars);
        let text = replace(&text, queries(&text), stars);
        *place = Place::new(&SourceFile::new(&place.file.name, text), place.range());
    }
    diagnostic
}

fn is_http(scheme: &str) -> bool {
    let scheme = scheme.to_ascii_lowercase();
    scheme.ends_with("http") || scheme.ends_with("https")
}

/// For each URL in a text: the word that ends in its scheme, where the rest starts, and the rest.
fn urls(text: &str) -> impl Iterator<Item = (&str, usize, &str)> {
    text.match_indices("://").map(|(at, separator)| {
        let start = at + separator.len();
        let scheme =
            text[..at].rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let rest = text[start..].split(|c: char| c.is_whitespace() || "\"`".contains(c)).next();
        (scheme, start, rest.unwrap_or_default())
    })
}

fn logins(text: &str) -> Vec<Range<usize>> {
    let login = |(scheme, start, rest): (&str, usize, &str)| {
        let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
        // Neither the `git` of `ssh://git@host` nor a call of `env_var` gives anything away.
        let is_secret = (is_http(scheme) || login.contains(':')) && !login.contains("{{");
        is_secret.then(|| start..start + login.len())
    };
    urls(text).filter_map(login).collect()
}

fn queries(text: &str) -> Vec<Range<usize>> {
    let query = |(_, start, rest): (&str, usize, &str)| {
        let rest = rest.trim_end_matches([':', ',', ';', ')', '\'']);
        Some(start + rest.find('?')? + 1..start + rest.len())
    };
    urls(text).filter_map(query).collect()
}

fn replace(text: &str, ranges: Vec<Range<usize>>, cover: impl Fn(usize) -> String) -> String {
    let mut result = String::new();
    let mut done = 0;
    for range in ranges {
        // A URL inside another's query is already covered.
        if range.start >= done {
            result += &text[done..range.start];
            result += &cover(range.len());
            done = range.end;
        }
    }
    result + &text[done..]
}

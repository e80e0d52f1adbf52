//! Filters that read or write HTML.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::markup;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::strings::byte_offset;
use crate::jinja::python::unicode::{is_space, is_word_part};
use crate::jinja::{Args, Interpreter, Value, limits};

/// The endings by which a bare name is taken for a link.
const COMMON_DOMAINS: [&str; 8] = ["com", "net", "int", "edu", "gov", "org", "info", "mil"];
const BRACKETS: [(&str, &str); 3] = [("(", ")"), ("<", ">"), ("&lt;", "&gt;")];

pub fn escape(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("escape", args, markup::escape(&value))
}

pub fn forceescape(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("forceescape", args, markup::escape_text(&value.to_text()))
}

pub fn safe(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("safe", args, Value::Markup(value.to_text().into()))
}

pub fn striptags(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("striptags", args, markup::strip_tags(&value.to_text()))
}

pub fn xmlattr(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [autospace] = args.bind("xmlattr", 0, ["autospace"])?;
    let mut out = String::new();
    for (name, value) in value.entries().ok_or_else(|| value.is_not("a dict"))? {
        if value.is_nothing() {
            continue;
        }
        if name.need_str()?.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            bail!("{} cannot be the name of an attribute", name.repr());
        }
        out += &format!(" {}=\"{}\"", markup::escape(&name), markup::escape(&value));
        limits::check_text(out.len())?;
    }
    let has_space = autospace.is_none_or(|yes| yes.is_true());
    Ok(if has_space { &out } else { out.trim_start() }.into())
}

struct Linker {
    /// What follows `href`.
    attributes: String,
    longest_label: usize,
    extra_schemes: Vec<Value>,
}

pub fn urlize(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let names = ["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"];
    let [longest, nofollow, target, rel, schemes] = args.or_none("urlize", 0, names)?;
    let mut relations: Vec<_> = rel.str_or("")?.split_whitespace().chain(["noopener"]).collect();
    relations.extend(nofollow.is_true().then_some("nofollow"));
    relations.sort_unstable();
    relations.dedup();
    let mut attributes = format!(" rel=\"{}\"", markup::escape_text(&relations.join(" ")));
    if target.is_true() {
        attributes += &format!(" target=\"{}\"", markup::escape(&target));
    }
    let linker = Linker {
        attributes,
        longest_label: longest.size_or(usize::MAX)?,
        extra_schemes: if schemes.is_none() { Vec::new() } else { schemes.items()? },
    };
    let mut out = String::new();
    for piece in markup::escape(&value).to_text().split_inclusive(is_space) {
        let (before, word, after) = without_punctuation(piece);
        out.extend([before, linker.link(word).as_deref().unwrap_or(word), after]);
        limits::check_text(out.len())?;
    }
    Ok(out.into())
}

/// A word, with what stands before and after it. It keeps the brackets that close its own.
fn without_punctuation(piece: &str) -> (&str, &str, &str) {
    let mut rest = piece;
    while let Some(inner) = BRACKETS.iter().find_map(|(open, _)| rest.strip_prefix(open)) {
        rest = inner;
    }
    let mut word = rest.trim_end_matches(is_space);
    while let Some(shorter) = (word.strip_suffix(['.', ',']))
        .or_else(|| BRACKETS.iter().find_map(|(_, close)| word.strip_suffix(close)))
    {
        word = shorter;
    }
    for (open, close) in BRACKETS {
        let opened = word.matches(open).count();
        if opened > word.matches(close).count()
            && let Some((at, _)) = rest[word.len()..].match_indices(close).take(opened).last()
        {
            word = &rest[..word.len() + at + close.len()];
        }
    }
    (&piece[..piece.len() - rest.len()], word, &rest[word.len()..])
}

impl Linker {
    fn link(&self, word: &str) -> Option<String> {
        let attributes = &self.attributes;
        if is_web_address(&word.to_lowercase()) {
            let has_scheme = word.starts_with("http://") || word.starts_with("https://");
            let scheme = if has_scheme { "" } else { "https://" };
            let label = &word[..byte_offset(word, self.longest_label)];
            let dots = if label == word { "" } else { "..." };
            return Some(format!("<a href=\"{scheme}{word}\"{attributes}>{label}{dots}</a>"));
        }
        let is_bare = !word.contains(':') && !word.starts_with('@') && !word.starts_with("www.");
        if let Some(address) = word.strip_prefix("mailto:").or(is_bare.then_some(word))
            && is_email_address(address)
        {
            return Some(format!("<a href=\"mailto:{address}\">{address}</a>"));
        }
        (self.extra_schemes.iter().filter_map(Value::as_str))
            .any(|scheme| word != scheme && word.starts_with(scheme))
            .then(|| format!("<a href=\"{word}\"{attributes}>{word}</a>"))
    }
}

fn is_web_address(word: &str) -> bool {
    let after_scheme = word.strip_prefix("http://").or(word.strip_prefix("https://"));
    let after_prefix = after_scheme.or(word.strip_prefix("www."));
    let authority = after_prefix.unwrap_or(word).split(['/', '?', '#']).next().unwrap_or_default();
    let is_port = |port: &str| (1..=5).contains(&port.len()) && port.parse::<u32>().is_ok();
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if is_port(port) => host,
        _ => authority,
    };
    let is_numeric = host.parse::<Ipv4Addr>().is_ok()
        || (host.starts_with('[') && host.trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok());
    if is_numeric {
        return after_scheme.is_some();
    }
    let mut labels: Vec<_> = host.split('.').collect();
    let top = labels.pop().unwrap_or_default();
    let has_labels_of = |shortest: usize| {
        let is_allowed = |c: char| is_word_part(c) || "%-".contains(c);
        labels.iter().all(|label| label.len() >= shortest && label.chars().all(is_allowed))
    };
    if after_prefix.is_none() {
        return !labels.is_empty() && has_labels_of(2) && COMMON_DOMAINS.contains(&top);
    }
    let is_alphabetic = top.len() >= 2 && top.bytes().all(|byte| byte.is_ascii_alphabetic());
    has_labels_of(1) && (is_alphabetic || top.starts_with("xn--"))
}

fn is_email_address(word: &str) -> bool {
    let Some((user, host)) = word.rsplit_once('@') else { return false };
    let Some((domain, top)) = host.rsplit_once('.') else { return false };
    !user.is_empty()
        && domain.starts_with(is_word_part)
        && domain.chars().all(|c| is_word_part(c) || ".-".contains(c))
        && !top.is_empty()
        && top.chars().all(is_word_part)
}

//! Python's classes and cases of characters, where Rust's differ.

use std::sync::OnceLock;

use fancy_regex::Regex;

/// A set of characters, compiled when one beyond ASCII is first looked for.
pub struct Class {
    ascii: fn(&char) -> bool,
    pattern: &'static str,
    regex: OnceLock<Option<Regex>>,
}

impl Class {
    const fn new(ascii: fn(&char) -> bool, pattern: &'static str) -> Class {
        Class { ascii, pattern, regex: OnceLock::new() }
    }

    pub fn has(&self, c: char) -> bool {
        if c.is_ascii() {
            return (self.ascii)(&c);
        }
        let regex = self.regex.get_or_init(|| Regex::new(self.pattern).ok()).as_ref();
        regex.is_some_and(|regex| regex.is_match(&*c.encode_utf8(&mut [0; 4])).unwrap_or(false))
    }
}

pub static LETTERS: Class = Class::new(char::is_ascii_alphabetic, r"\p{L}");
pub static DECIMALS: Class = Class::new(char::is_ascii_digit, r"\p{Nd}");
/// With the digits that are raised, lowered or enclosed.
pub static DIGITS: Class =
    Class::new(char::is_ascii_digit, r"[\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨⑴-⑼⒈-⒐⓪⓵-⓽⓿❶-❾➀-➈➊-➒፩-፱]");
/// With the common Han numerals, which Unicode files as letters.
pub static NUMERALS: Class =
    Class::new(char::is_ascii_digit, r"[\p{N}零一二三四五六七八九十百千万萬亿億兆]");
pub static ALPHANUMERICS: Class = Class::new(char::is_ascii_alphanumeric, r"[\p{L}\p{N}]");
pub static UNPRINTABLE: Class = Class::new(char::is_ascii_control, r"[\p{C}\p{Z}]");
pub static NAME_STARTS: Class =
    Class::new(|c| c.is_ascii_alphabetic() || *c == '_', r"\p{XID_Start}");
pub static NAME_PARTS: Class =
    Class::new(|c| c.is_ascii_alphanumeric() || *c == '_', r"\p{XID_Continue}");
static TITLE_CASE: Class = Class::new(|_| false, r"\p{Lt}");

pub fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

pub fn is_word_part(c: char) -> bool {
    c == '_' || ALPHANUMERICS.has(c)
}

pub fn is_title_case(c: char) -> bool {
    TITLE_CASE.has(c)
}

pub fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase() || is_title_case(c)
}

/// The ASCII digit of the same value. Unicode keeps each script's digits together, from 0 to 9.
pub fn decimal_digit(c: char) -> Option<char> {
    if c.is_ascii() || !DECIMALS.has(c) {
        return c.is_ascii_digit().then_some(c);
    }
    let earlier = ('\0'..c).rev().take_while(|earlier| DECIMALS.has(*earlier)).count();
    char::from_digit(earlier as u32 % 10, 10)
}

/// Appends the form that begins a word: `ß` gives `Ss`, and `ǆ` gives `ǅ`.
pub fn push_title_case(c: char, out: &mut String) {
    match c {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        // Georgian has capitals, but does not begin words with them.
        'ა'..='ჿ' => out.push(c),
        _ => {
            let mut upper = c.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
    }
}

/// Appends the lower case of the character at `offset`. That of sigma depends on its neighbours.
pub fn push_lower_case(text: &str, offset: usize, c: char, out: &mut String) {
    let is_passed_over = |c: &char| "'.:^`’".contains(*c) || ('\u{300}'..='\u{36f}').contains(c);
    let ends_word = || {
        let before = text[..offset].chars().rev().find(|c| !is_passed_over(c));
        let after = text[offset..].chars().skip(1).find(|c| !is_passed_over(c));
        before.is_some_and(is_cased) && !after.is_some_and(is_cased)
    };
    if c == 'Σ' && ends_word() { out.push('ς') } else { out.extend(c.to_lowercase()) }
}

/// A trip through upper case merges the forms that folding does, such as `ß` and `ss`.
pub fn casefold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for c in text.chars() {
        let upper = c.to_lowercase().flat_map(char::to_uppercase);
        match c {
            'ı' => folded.push(c),
            // Cherokee folds to its capitals.
            '\u{13a0}'..='\u{13fd}' | '\u{ab70}'..='\u{abbf}' => folded.extend(upper),
            _ => folded.extend(upper.flat_map(char::to_lowercase)),
        }
    }
    folded
}

/// As `\xe9`, `\u20ac` or `\U0001f986`.
pub fn escaped(c: char) -> String {
    match u32::from(c) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

//! Respells a Python regular expression for `fancy-regex`.

use std::iter::Peekable;
use std::str::Chars;

pub struct Flag {
    pub names: [&'static str; 2],
    pub bit: i64,
    /// How it is written inside a pattern, if it changes anything here.
    inline: &'static str,
}

const MULTILINE: i64 = 8;
const VERBOSE: i64 = 64;
const ASCII: i64 = 256;
/// Not one of Python's flags. It spells `\b` out, which is slower, and differs only beyond ASCII.
pub const EXACT_BOUNDARIES: i64 = 1 << 32;

/// Not one of Python's either. It refuses a match that ends where the search began.
pub const MUST_ADVANCE: i64 = 1 << 33;

/// Nor is this. It refuses a match that ends before the text does.
pub const TO_THE_END: i64 = 1 << 34;

pub const FLAGS: [Flag; 6] = [
    Flag { names: ["I", "IGNORECASE"], bit: 2, inline: "(?i)" },
    Flag { names: ["M", "MULTILINE"], bit: MULTILINE, inline: "(?m)" },
    Flag { names: ["S", "DOTALL"], bit: 16, inline: "(?s)" },
    Flag { names: ["U", "UNICODE"], bit: 32, inline: "" },
    Flag { names: ["X", "VERBOSE"], bit: VERBOSE, inline: "(?x)" },
    Flag { names: ["A", "ASCII"], bit: ASCII, inline: "" },
];

pub fn translate(pattern: &str, flags: i64) -> String {
    let inline_flags = pattern
        .strip_prefix("(?")
        .and_then(|rest| rest.split(|c: char| !c.is_ascii_lowercase()).next());
    let has = |bit, letter| {
        flags & bit != 0 || inline_flags.is_some_and(|letters| letters.contains(letter))
    };
    let mut out: String =
        FLAGS.iter().filter(|flag| flags & flag.bit != 0).map(|flag| flag.inline).collect();
    out.push_str("(?:");
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push_str(&escape(chars.next(), flags)),
            '[' => translate_class(&mut chars, flags, &mut out),
            // Python's `$` also matches before a last line break.
            '$' if !has(MULTILINE, 'm') => out.push_str(r"(?=\n?\z)"),
            _ => out.push(c),
        }
    }
    // A verbose pattern may end in a comment.
    out.push_str(if has(VERBOSE, 'x') { "\n)" } else { ")" });
    if flags & MUST_ADVANCE != 0 {
        out.push_str(r"(?!\G)");
    }
    out + if flags & TO_THE_END != 0 { r"\z" } else { "" }
}

/// What a backslash and the character after it become.
fn escape(escaped: Option<char>, flags: i64) -> String {
    let is_ascii = flags & ASCII != 0;
    let Some(c) = escaped else { return r"\".to_owned() };
    let word = if is_ascii { "0-9A-Za-z_" } else { r"\p{L}\p{N}_" };
    let members = match c.to_ascii_lowercase() {
        'd' if is_ascii => "0-9",
        's' if is_ascii => r"\t-\r\x20",
        's' => r"\s\x1c-\x1f",
        'w' => word,
        'b' if flags & EXACT_BOUNDARIES != 0 => {
            let [at_end, at_start] = if c == 'b' { ['!', '='] } else { ['=', '!'] };
            return format!(
                "(?:(?<=[{word}])(?{at_end}[{word}])|(?<![{word}])(?{at_start}[{word}]))"
            );
        }
        _ if c == 'Z' => return r"\z".to_owned(),
        _ if "<>".contains(c) || !c.is_ascii() => return c.to_string(),
        _ => return format!(r"\{c}"),
    };
    format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" })
}

/// From after its `[`. Rust's classes nest, and combine by `&&`, `~~` and `--`, where Python takes
/// these as they are. So punctuation is spelled by its code.
fn translate_class(chars: &mut Peekable<Chars>, flags: i64, out: &mut String) {
    let member = |c: char, chars: &mut Peekable<Chars>| match c {
        '\\' if chars.next_if_eq(&'b').is_some() => r"\x08".to_owned(),
        '\\' => escape(chars.next(), flags),
        _ if c.is_ascii() && !c.is_ascii_alphanumeric() => format!(r"\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    out.push('[');
    out.extend(chars.next_if_eq(&'^'));
    let mut is_first = true;
    while let Some(c) = chars.next() {
        if c == ']' && !is_first {
            return out.push(c);
        }
        is_first = false;
        out.push_str(&member(c, chars));
        if chars.next_if_eq(&'-').is_some() {
            match chars.next_if(|last| *last != ']') {
                Some(last) => out.push_str(&format!("-{}", member(last, chars))),
                None => out.push_str(r"\x2d"),
            }
        }
    }
}

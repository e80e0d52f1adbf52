//! Respells a Python regular expression for `fancy-regex`.

use std::iter::Peekable;
use std::str::Chars;

use crate::bail;
use crate::diagnostic::Result;

pub struct Flag {
    pub names: [&'static str; 2],
    pub bit: i64,
    /// How it is written inside a pattern.
    letter: char,
}

const MULTILINE: i64 = 8;
const VERBOSE: i64 = 64;
pub const UNICODE: i64 = 32;
pub const ASCII: i64 = 256;
/// Not one of Python's flags. It spells `\b` out, which is slower, and differs only beyond ASCII.
pub const EXACT_BOUNDARIES: i64 = 1 << 32;

/// Not one of Python's either. It refuses a match that ends where the search began.
pub const MUST_ADVANCE: i64 = 1 << 33;

/// Nor is this. It refuses a match that ends before the text does.
pub const TO_THE_END: i64 = 1 << 34;

pub const FLAGS: [Flag; 6] = [
    Flag { names: ["I", "IGNORECASE"], bit: 2, letter: 'i' },
    Flag { names: ["M", "MULTILINE"], bit: MULTILINE, letter: 'm' },
    Flag { names: ["S", "DOTALL"], bit: 16, letter: 's' },
    Flag { names: ["U", "UNICODE"], bit: UNICODE, letter: 'u' },
    Flag { names: ["X", "VERBOSE"], bit: VERBOSE, letter: 'x' },
    Flag { names: ["A", "ASCII"], bit: ASCII, letter: 'a' },
];

/// A pattern as `fancy-regex` reads it.
pub struct Translation {
    pub text: String,
    /// With those that the pattern sets for the whole of itself.
    pub flags: i64,
    /// The numbers of its groups, in the order of their closing brackets.
    pub closing_order: Vec<usize>,
}

struct OpenGroup {
    /// `None` if it captures nothing.
    number: Option<usize>,
    outer_flags: i64,
}

pub fn translate(pattern: &str, mut flags: i64) -> Result<Translation> {
    let mut out = format!("(?{}:", native_letters(flags));
    let mut open = Vec::<OpenGroup>::new();
    let mut closing_order = Vec::new();
    let mut numbers = 1..;
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push_str(&escape(&mut chars, flags, Within::Pattern)?),
            '[' => translate_class(&mut chars, flags, &mut out)?,
            // Python's `$` also matches before a last line break.
            '$' if flags & MULTILINE == 0 => out.push_str(r"(?=\n?\z)"),
            '#' if flags & VERBOSE != 0 => _ = chars.find(|c| *c == '\n'),
            ' ' | '\t'..='\r' if flags & VERBOSE != 0 => {}
            '(' => {
                let outer_flags = flags;
                match open_group(&mut chars, &mut flags, &mut out) {
                    Opened::Nothing => {}
                    Opened::Group => open.push(OpenGroup { number: None, outer_flags }),
                    Opened::Capture => open.push(OpenGroup { number: numbers.next(), outer_flags }),
                }
            }
            ')' => {
                let Some(group) = open.pop() else { bail!("a `)` closes nothing") };
                flags = group.outer_flags;
                closing_order.extend(group.number);
                out.push(c);
            }
            _ => out.push(c),
        }
    }
    out.push(')');
    if flags & MUST_ADVANCE != 0 {
        out.push_str(r"(?!\G)");
    }
    if flags & TO_THE_END != 0 {
        out.push_str(r"\z");
    }
    Ok(Translation { text: out, flags, closing_order })
}

/// Of the flags that are left to `fancy-regex`. The others change the translation.
fn native_letters(flags: i64) -> String {
    let set = FLAGS.iter().filter(|flag| flags & flag.bit != 0);
    set.map(|flag| flag.letter).filter(|letter| "ims".contains(*letter)).collect()
}

enum Opened {
    Nothing,
    Group,
    Capture,
}

/// From after its `(`.
fn open_group(chars: &mut Peekable<Chars>, flags: &mut i64, out: &mut String) -> Opened {
    if chars.next_if_eq(&'?').is_none() {
        out.push('(');
        return Opened::Capture;
    }
    if chars.next_if_eq(&'#').is_some() {
        chars.find(|c| *c == ')');
        return Opened::Nothing;
    }
    let on = read_flags(chars);
    let off = chars.next_if_eq(&'-').map_or(0, |_| read_flags(chars));
    if on | off == 0 {
        out.push_str("(?");
        // The brackets around a condition are no group.
        if chars.peek() == Some(&'(') {
            out.extend(chars.take_while(|c| *c != ')').chain([')']));
            return Opened::Group;
        }
        return if chars.clone().take(2).eq(['P', '<']) { Opened::Capture } else { Opened::Group };
    }
    *flags = (*flags | on) & !off & !(if on & UNICODE == 0 { 0 } else { ASCII });
    let (on, off) = (native_letters(on), native_letters(off));
    let letters = if off.is_empty() { on } else { format!("{on}-{off}") };
    if chars.next_if_eq(&')').is_none() {
        out.extend(["(?", &letters]);
        return Opened::Group;
    }
    if !letters.is_empty() {
        out.extend(["(?", &letters, ")"]);
    }
    Opened::Nothing
}

fn read_flags(chars: &mut Peekable<Chars>) -> i64 {
    let mut bits = 0;
    while let Some(flag) = FLAGS.iter().find(|flag| chars.next_if_eq(&flag.letter).is_some()) {
        bits |= flag.bit;
    }
    bits
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Pattern,
    Class,
}

/// From after its backslash.
fn escape(chars: &mut Peekable<Chars>, flags: i64, within: Within) -> Result<String> {
    // In a class, no digits can be the number of a group.
    let octal: String = chars.clone().take(3).take_while(|c| c.is_digit(8)).collect();
    if (within == Within::Class || octal.len() == 3 || octal.starts_with('0'))
        && let Ok(code) = u8::from_str_radix(&octal, 8)
    {
        chars.nth(octal.len() - 1);
        return Ok(format!(r"\x{code:02x}"));
    }
    let is_ascii = flags & ASCII != 0;
    let Some(c) = chars.next() else { bail!("it ends in a backslash") };
    let word = if is_ascii { "0-9A-Za-z_" } else { r"\p{L}\p{N}_" };
    let members = match c.to_ascii_lowercase() {
        'd' if is_ascii => "0-9",
        's' if is_ascii => r"\t-\r\x20",
        's' => r"\s\x1c-\x1f",
        'w' => word,
        _ if c == 'b' && within == Within::Class => return Ok(r"\x08".to_owned()),
        'b' if flags & EXACT_BOUNDARIES != 0 => {
            let [at_end, at_start] = if c == 'b' { ['!', '='] } else { ['=', '!'] };
            return Ok(format!(
                "(?:(?<=[{word}])(?{at_end}[{word}])|(?<![{word}])(?{at_start}[{word}]))"
            ));
        }
        _ if c == 'N' => bail!(r"a character cannot be given by name; use `\u` and its code"),
        _ if c == 'Z' => return Ok(r"\z".to_owned()),
        _ if "<>".contains(c) || !c.is_ascii() => return Ok(c.to_string()),
        _ => return Ok(format!(r"\{c}")),
    };
    Ok(format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" }))
}

/// From after its `[`. Rust's classes nest, and combine by `&&`, `~~` and `--`, where Python takes
/// these as they are. So punctuation is spelled by its code.
fn translate_class(chars: &mut Peekable<Chars>, flags: i64, out: &mut String) -> Result<()> {
    let member = |c: char, chars: &mut Peekable<Chars>| match c {
        '\\' => escape(chars, flags, Within::Class),
        _ if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(format!(r"\x{:02x}", u32::from(c))),
        _ => Ok(c.to_string()),
    };
    out.push('[');
    out.extend(chars.next_if_eq(&'^'));
    let mut is_first = true;
    while let Some(c) = chars.next() {
        if c == ']' && !is_first {
            out.push(c);
            return Ok(());
        }
        is_first = false;
        out.push_str(&member(c, chars)?);
        if chars.next_if_eq(&'-').is_some() {
            match chars.next_if(|last| *last != ']') {
                Some(last) => out.push_str(&format!("-{}", member(last, chars)?)),
                None => out.push_str(r"\x2d"),
            }
        }
    }
    bail!("a `[` is never closed")
}

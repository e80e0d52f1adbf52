//! Respells a Python regular expression for `fancy-regex`.

pub struct Flag {
    pub names: [&'static str; 2],
    pub bit: i64,
    /// How it is written inside a pattern, if it changes anything here.
    inline: &'static str,
}

const MULTILINE: i64 = 8;
const VERBOSE: i64 = 64;
const ASCII: i64 = 256;

pub const FLAGS: [Flag; 6] = [
    Flag { names: ["I", "IGNORECASE"], bit: 2, inline: "(?i)" },
    Flag { names: ["M", "MULTILINE"], bit: MULTILINE, inline: "(?m)" },
    Flag { names: ["S", "DOTALL"], bit: 16, inline: "(?s)" },
    Flag { names: ["U", "UNICODE"], bit: 32, inline: "" },
    Flag { names: ["X", "VERBOSE"], bit: VERBOSE, inline: "(?x)" },
    Flag { names: ["A", "ASCII"], bit: ASCII, inline: "" },
];

pub fn translate(pattern: &str, flags: i64, to_the_end: bool) -> String {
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
    let mut in_class = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('Z') => out.push_str(r"\z"),
                Some('d') if flags & ASCII != 0 => out.push_str("[0-9]"),
                Some('w') if flags & ASCII != 0 => out.push_str("[0-9A-Za-z_]"),
                Some(plain) if "<>".contains(plain) || !plain.is_ascii() => out.push(plain),
                escaped => out.extend(std::iter::once('\\').chain(escaped)),
            },
            '[' if !in_class => {
                in_class = true;
                out.push(c);
                out.extend(chars.next_if_eq(&'^'));
                out.push_str(chars.next_if_eq(&']').map_or("", |_| r"\]"));
            }
            // Rust's classes can nest and combine, where Python's take these as they are.
            '[' | '&' | '~' | '#' | ' ' if in_class => {
                out.push_str(&format!(r"\x{:02x}", c as u32))
            }
            // Python's `$` also matches before a last line break.
            '$' if !in_class && !has(MULTILINE, 'm') => out.push_str(r"(?=\n?\z)"),
            _ => {
                in_class &= c != ']';
                out.push(c);
            }
        }
    }
    // A verbose pattern may end in a comment.
    out.push_str(if has(VERBOSE, 'x') { "\n)" } else { ")" });
    out + if to_the_end { r"\z" } else { "" }
}

//! The `wordwrap` filter, which breaks lines where Python's `textwrap` does.

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::strings;
use crate::jinja::python::unicode::{DECIMALS, is_space, is_word_part};
use crate::jinja::{Args, Interpreter, Value, limits};

struct Wrapper {
    width: usize,
    breaks_long_words: bool,
    breaks_on_hyphens: bool,
}

pub fn wordwrap(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let names = ["width", "break_long_words", "wrapstring", "break_on_hyphens"];
    let [width, long_words, newline, hyphens] = args.or_none("wordwrap", 0, names)?;
    let wrapper = Wrapper {
        width: width.size_or(79)?,
        breaks_long_words: long_words.is_none() || long_words.is_true(),
        breaks_on_hyphens: hyphens.is_none() || hyphens.is_true(),
    };
    if wrapper.width == 0 {
        bail!("`wordwrap` needs a width of at least 1");
    }
    let mut wrapped = Vec::new();
    for (paragraph, _) in strings::lines(&value.to_text()) {
        let lines = wrapper.wrap(&paragraph.chars().collect::<Vec<_>>())?;
        if lines.is_empty() {
            wrapped.push("".into());
        }
        wrapped.extend(lines);
        limits::check_items(wrapped.len())?;
    }
    strings::join(&wrapped, newline.str_or("\n")?)
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().copied().all(is_space)
}

impl Wrapper {
    fn wrap(&self, text: &[char]) -> Result<Vec<Value>> {
        let mut chunks = self.chunks(text);
        chunks.reverse();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            chunks.pop_if(|next| !lines.is_empty() && is_blank(next));
            let mut line = Vec::new();
            let mut room = self.width;
            while let Some(chunk) = chunks.pop_if(|next| next.len() <= room) {
                room -= chunk.len();
                line.push(chunk);
            }
            if let Some(long) = chunks.pop_if(|next| next.len() > self.width) {
                let (head, tail) = long.split_at(match line[..] {
                    _ if self.breaks_long_words => self.cut(&long[..room]),
                    [] => long.len(),
                    _ => 0,
                });
                line.extend((self.breaks_long_words || line.is_empty()).then_some(head));
                chunks.extend(Some(tail).filter(|tail| !tail.is_empty()));
            }
            line.pop_if(|last| is_blank(last));
            if !line.is_empty() {
                lines.push(String::from_iter(line.concat()).into());
                limits::check_items(lines.len())?;
            }
        }
        Ok(lines)
    }

    /// How much to keep of the part of a long word that fits.
    fn cut(&self, fitting: &[char]) -> usize {
        match fitting.iter().rposition(|c| *c == '-') {
            Some(at) if self.breaks_on_hyphens && fitting[..at].iter().any(|c| *c != '-') => at + 1,
            _ => fitting.len(),
        }
    }

    /// The runs of spaces, and the words or their parts, between which a line may end.
    fn chunks<'t>(&self, text: &'t [char]) -> Vec<&'t [char]> {
        let mut chunks = Vec::new();
        let mut start = 0;
        for at in 1..=text.len() {
            if at == text.len()
                || text[at - 1].is_ascii_whitespace() != text[at].is_ascii_whitespace()
                || (self.breaks_on_hyphens && is_hyphen_break(&text[..at], &text[at..]))
            {
                chunks.push(&text[start..at]);
                start = at;
            }
        }
        chunks
    }
}

/// After the hyphen of a compound word, and on both sides of a dash between words.
fn is_hyphen_break(before: &[char], after: &[char]) -> bool {
    let is_letter = |c: char| is_word_part(c) && !DECIMALS.has(c);
    let ends_part = match *before {
        [.., a, '-', b, '-'] | [.., a, b, '-'] => is_letter(a) && is_letter(b),
        _ => false,
    };
    let begins_part = match *after {
        [a, '-', b, ..] | [a, b, ..] => is_letter(a) && is_letter(b),
        _ => false,
    };
    if ends_part && begins_part {
        return true;
    }
    if before.ends_with(&['-']) == after.starts_with(&['-']) {
        return false;
    }
    let last = before.iter().rposition(|c| *c != '-');
    let (Some(last), Some(next)) = (last, after.iter().position(|c| *c != '-')) else {
        return false;
    };
    let hyphens = before.len() - 1 - last + next;
    hyphens >= 2
        && (is_word_part(before[last]) || "!\"'&.,?".contains(before[last]))
        && is_word_part(after[next])
}

//! Respells what only Jinja2 or dbt accepts so that minijinja's parser takes it, and keeps positions.
//!
//! It also matches brackets and blocks, because it can name both ends of a mismatch, and because it
//! must bound the depth of the tree before a recursive parser builds it.

use std::borrow::Cow;
use std::ops::Range;

use super::scan::{Tag, Tags, end_of_string, word_at};
use super::tree::Source;
use crate::diagnostic::Result;
use crate::jinja::limits::{MAX_CHAIN, MAX_NESTING};

const BLOCKS: &[&str] = &[
    "if",
    "for",
    "macro",
    "call",
    "filter",
    "with",
    "block",
    "autoescape",
    "test",
    "data_test",
    "materialization",
    "docs",
];
const OTHER_STATEMENTS: &[&str] =
    &["set", "do", "elif", "else", "break", "continue", "raw", "print"];
/// They fail when they are reached, as in dbt.
pub const LOADING_STATEMENTS: &[&str] = &["import", "from", "include", "extends"];
/// The filter that stands for a call of what the filter before it gives.
pub const CALL_FILTER: &str = "__call__";
/// Words that Jinja2 lets be the name of an argument, and the parser does not.
const RESERVED_WORDS: &[&str] = &["not", "true", "false", "none", "True", "False", "None"];
/// Words after which an operand must come.
const OPERATOR_WORDS: &[&str] = &["and", "or", "not", "in", "if", "else"];

pub struct Respelled<'t> {
    pub text: Cow<'t, str>,
    /// For each insertion, where it ends in the new text and how much has been inserted up to there.
    insertions: Vec<(usize, usize)>,
}

impl Respelled<'_> {
    pub fn original_offset(&self, offset: usize) -> usize {
        let passed = self.insertions.partition_point(|(end, _)| *end <= offset);
        offset - passed.checked_sub(1).map_or(0, |last| self.insertions[last].1)
    }
}

pub fn respell<'t>(text: &'t str, source: &'t Source) -> Result<Respelled<'t>> {
    let mut pass = Pass {
        text,
        source,
        edits: Vec::new(),
        tokens: Vec::with_capacity(32),
        open_blocks: Vec::new(),
    };
    let mut tags = Tags::new(text, source);
    while let Some(tag) = tags.next_tag()? {
        pass.split_into_tokens(&tag)?;
        pass.match_blocks(&tag)?;
        pass.respell_tag(&tag);
        pass.respell_expressions();
    }
    match pass.open_blocks.pop() {
        Some(open) => Err(source.unclosed(open.keyword, open.head)),
        None => Ok(pass.apply_edits()),
    }
}

struct Token<'t> {
    text: &'t str,
    start: usize,
    /// How many brackets are open around it.
    depth: usize,
}

impl Token<'_> {
    fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn is(&self, text: &str, depth: usize) -> bool {
        self.depth == depth && self.text == text
    }

    fn ends_operand(&self) -> bool {
        self.text.ends_with(|c: char| c.is_alphanumeric() || "_)]}'\"".contains(c))
            && !OPERATOR_WORDS.contains(&self.text)
    }
}

struct OpenBlock<'t> {
    keyword: &'t str,
    head: Range<usize>,
    /// Its own `elif`s and those of the blocks around it.
    branches: usize,
}

/// Bounds the height of the tree for the part of an expression inside one pair of brackets.
#[derive(Default)]
struct Bracket {
    position: usize,
    tokens_since_comma: usize,
    tallest_inner: usize,
    height: usize,
}

struct Pass<'t> {
    text: &'t str,
    source: &'t Source,
    /// Each replaces a range. A shorter replacement is padded with spaces.
    edits: Vec<(Range<usize>, &'static str)>,
    /// Those of the current tag.
    tokens: Vec<Token<'t>>,
    open_blocks: Vec<OpenBlock<'t>>,
}

impl<'t> Pass<'t> {
    fn split_into_tokens(&mut self, tag: &Tag) -> Result<()> {
        self.tokens.clear();
        let text = &self.text[..tag.rest.end];
        let mut outer: Vec<Bracket> = Vec::new();
        let mut current = Bracket::default();
        let mut at = tag.rest.start;
        while let Some(c) = text[at..].chars().next() {
            let start = at;
            at += c.len_utf8();
            let mut depth = outer.len();
            match c {
                c if c.is_whitespace() => {
                    if !c.is_ascii_whitespace() {
                        self.edits.push((start..at, ""));
                    }
                    continue;
                }
                '\'' | '"' => {
                    at = end_of_string(text.as_bytes(), start).unwrap_or(text.len());
                    // Escapes are Python's, so they are hidden from the parser and read from the original.
                    if text[start..at].contains('\\') {
                        self.edits.push((start + 1..at - 1, ""));
                    }
                }
                '(' | '[' | '{' => {
                    outer.push(std::mem::replace(
                        &mut current,
                        Bracket { position: start, ..Bracket::default() },
                    ));
                    if outer.len() > MAX_NESTING {
                        return Err(self.source.error(
                            format!("brackets are nested more than {MAX_NESTING} deep"),
                            start..at,
                        ));
                    }
                }
                ')' | ']' | '}' => {
                    let Some(around) = outer.pop() else {
                        return Err(self
                            .source
                            .error(format!("this `{c}` closes nothing"), start..at));
                    };
                    let inner = std::mem::replace(&mut current, around);
                    current.tallest_inner = current.tallest_inner.max(inner.height);
                    depth -= 1;
                }
                ',' => (current.tokens_since_comma, current.tallest_inner) = (0, 0),
                '=' | '!' | '<' | '>' if text[at..].starts_with('=') => at += 1,
                '+' if self.is_plus_sign(at) => self.edits.push((start..at, "")),
                c if c.is_alphanumeric() || c == '_' => {
                    at = word_at(text, start).end;
                    self.hide_long_integer(start..at);
                }
                _ => {}
            }
            current.tokens_since_comma += 1;
            current.height = current.height.max(current.tokens_since_comma + current.tallest_inner);
            if current.height > MAX_CHAIN {
                return Err(self.source.error(
                    format!("this expression has more than {MAX_CHAIN} parts"),
                    tag.head(),
                ));
            }
            self.tokens.push(Token { text: &text[start..at], start, depth });
        }
        if outer.is_empty() {
            return Ok(());
        }
        let bracket = current.position..current.position + 1;
        Err(self
            .source
            .error(format!("this `{}` is never closed", &text[bracket.clone()]), bracket))
    }

    /// The parser's integers have 128 bits, so a longer one is passed to it as a string.
    fn hide_long_integer(&mut self, word: Range<usize>) {
        const LONGEST_THAT_FITS: usize = 32;
        if word.len() <= LONGEST_THAT_FITS {
            return;
        }
        let written = &self.text[word.clone()];
        let is_whole = written.starts_with("0x")
            || written.bytes().all(|byte| byte.is_ascii_digit() || b"_ob".contains(&byte));
        let is_in_a_float =
            self.text[..word.start].ends_with('.') || self.text[word.end..].starts_with('.');
        if written.starts_with(|c: char| c.is_ascii_digit())
            && written.is_ascii()
            && is_whole
            && !is_in_a_float
        {
            self.edits.extend([(word.start..word.start + 1, "'"), (word.end - 1..word.end, "'")]);
        }
    }

    /// Whether the `+` that ends at `at` is the sign of what could be a number, and so changes nothing.
    fn is_plus_sign(&self, at: usize) -> bool {
        !self.tokens.last().is_some_and(Token::ends_operand)
            && !self.text[at..].trim_start().starts_with(['\'', '"', '[', '{'])
    }

    fn position_of(&self, text: &str) -> Option<usize> {
        self.tokens.iter().position(|token| token.is(text, 0))
    }

    fn match_blocks(&mut self, tag: &Tag<'t>) -> Result<()> {
        let Some(keyword) = tag.keyword else { return Ok(()) };
        let error = |message: String| self.source.error(message, tag.head());
        let branches = self.open_blocks.last().map_or(0, |block| block.branches);
        if BLOCKS.contains(&keyword) || (keyword == "set" && self.position_of("=").is_none()) {
            if self.open_blocks.len() >= MAX_NESTING {
                return Err(error(format!("blocks are nested more than {MAX_NESTING} deep")));
            }
            self.open_blocks.push(OpenBlock { keyword, head: tag.head(), branches });
        } else if let Some(closes) = keyword.strip_prefix("end") {
            let open =
                self.open_blocks.pop().ok_or_else(|| self.source.unopened(closes, tag.head()))?;
            if open.keyword != closes {
                let error = error(format!("expected `end{}`, but found `{keyword}`", open.keyword));
                return Err(error.also(
                    format!("the `{}` opens here", open.keyword),
                    &self.source.place(open.head),
                ));
            }
        } else if matches!(keyword, "elif" | "else") {
            match self.open_blocks.last_mut() {
                Some(_) if branches >= MAX_CHAIN => {
                    return Err(error(format!("more than {MAX_CHAIN} branches are open")));
                }
                Some(open)
                    if open.keyword == "if" || (open.keyword, keyword) == ("for", "else") =>
                {
                    open.branches += 1
                }
                _ => return Err(error(format!("`{keyword}` is not directly inside an `if`"))),
            }
        } else if keyword.is_empty() {
            return Err(error("expected the name of a tag, such as `if` or `set`".to_owned()));
        } else if !OTHER_STATEMENTS.contains(&keyword) && !LOADING_STATEMENTS.contains(&keyword) {
            return Err(error(format!("`{keyword}` is not a Jinja tag"))
                .suggest(keyword, BLOCKS.iter().chain(OTHER_STATEMENTS)));
        }
        Ok(())
    }

    fn respell_tag(&mut self, tag: &Tag) {
        let Some(keyword) = tag.keyword else { return self.bracket_tuple(0..self.tokens.len()) };
        let keyword_range = tag.rest.start - keyword.len()..tag.rest.start;
        if let Some(colon) = self.tokens.pop_if(|last| last.text == ":") {
            self.edits.push((colon.range(), ""));
        }
        let count = self.tokens.len();
        match keyword {
            // The parser takes only a call here, so any expression becomes the argument of one.
            "do" if count > 0 => self.surround(0..count, " _(", ")"),
            // Lowering tells these from `do` by the original text.
            "print" if count > 0 => {
                self.edits.push((keyword_range, "do"));
                self.surround(0..count, " _(", ")");
            }
            _ if keyword == "print" || LOADING_STATEMENTS.contains(&keyword) => {
                self.edits.push((keyword_range.start..tag.rest.end, "do _()"));
            }
            "if" | "elif" => self.bracket_tuple(0..count),
            "for" => {
                let start = self.position_of("in").map_or(count, |index| index + 1);
                let end = self.position_of("if").or(self.position_of("recursive")).unwrap_or(count);
                self.hide_reserved_names(start, 0, &["self"]);
                self.bracket_tuple(start..end.max(start));
            }
            "set" => self.hide_reserved_names(
                self.position_of("=").unwrap_or(count),
                0,
                &["self", "loop"],
            ),
            "with" => self.bracket_targets(),
            "macro" => self.respell_signature(),
            "test" | "data_test" => {
                self.edits.push((keyword_range, "macro"));
                self.respell_signature();
            }
            "materialization" | "docs" => {
                self.edits.push((keyword_range, "macro"));
                let after_name = self.tokens.first().map_or(tag.rest.end, |name| name.range().end);
                self.edits.push((after_name..tag.rest.end, "()"));
            }
            "endtest" | "enddata_test" | "endmaterialization" | "enddocs" => {
                self.edits.push((keyword_range, "endmacro"))
            }
            _ => {}
        }
    }

    fn respell_expressions(&mut self) {
        for index in 1..self.tokens.len() {
            let previous = &self.tokens[index - 1];
            match self.tokens[index].text {
                "[" if previous.ends_operand() && !self.is_name_of_test(index - 1) => {
                    self.bracket_subscript(index);
                }
                "(" if self.ends_filter(index - 1) => {
                    let start = self.tokens[index].start;
                    self.edits.extend([(start..start, "|"), (start..start, CALL_FILTER)]);
                }
                "=" if previous.depth > 0 && RESERVED_WORDS.contains(&previous.text) => {
                    self.edits.push((previous.start..previous.start + 1, "_"));
                }
                _ => {}
            }
        }
    }

    fn is_name_of_test(&self, index: usize) -> bool {
        let mut before = self.tokens[..index].iter().rev().map(|token| token.text);
        before.find(|word| *word != "not") == Some("is")
    }

    /// Whether this token closes the arguments of a filter, or of a call of its result.
    fn ends_filter(&self, mut index: usize) -> bool {
        let last = index;
        while self.tokens[index].text == ")" {
            let depth = self.tokens[index].depth;
            match self.tokens[..index].iter().rposition(|token| token.depth == depth) {
                Some(open @ 1..) => index = open - 1,
                _ => return false,
            }
        }
        (1..last).contains(&index) && self.tokens[index - 1].text == "|"
    }

    /// `x[1, 2]` has a tuple as its key.
    fn bracket_subscript(&mut self, open: usize) {
        let depth = self.tokens[open].depth + 1;
        let inside = self.tokens[open + 1..].iter().take_while(|token| token.depth >= depth);
        if inside.clone().any(|token| token.is(",", depth)) {
            self.surround(open + 1..open + 1 + inside.count(), "(", ")");
        }
    }

    /// In `with a = 1, b, c = pair`, a value ends at its first comma.
    fn bracket_targets(&mut self) {
        let mut start = Some(0);
        for index in 0..self.tokens.len() {
            if self.tokens[index].is("=", 0) {
                self.bracket_tuple(start.take().unwrap_or(index)..index);
            } else if self.tokens[index].is(",", 0) {
                start.get_or_insert(index + 1);
            }
        }
    }

    fn surround(&mut self, tokens: Range<usize>, before: &'static str, after: &'static str) {
        let start = self.tokens[tokens.start].start;
        let end = self.tokens[tokens.end - 1].range().end;
        self.edits.extend([(start..start, before), (end..end, after)]);
    }

    fn bracket_tuple(&mut self, tokens: Range<usize>) {
        if self.tokens[tokens.clone()].iter().any(|token| token.is(",", 0)) {
            self.surround(tokens, "(", ")");
        }
    }

    /// The parser refuses to bind these names. Lowering reads every name from the original text.
    fn hide_reserved_names(&mut self, end: usize, depth: usize, names: &[&str]) {
        for (index, token) in self.tokens[..end].iter().enumerate() {
            if token.depth == depth
                && names.contains(&token.text)
                && (index == 0 || self.tokens[index - 1].text != ".")
            {
                self.edits.push((token.range(), "____"));
            }
        }
    }

    /// dbt lets a parameter have a type, as in `names: list[str]`, and ignores it.
    fn respell_signature(&mut self) {
        self.hide_reserved_names(self.tokens.len(), 1, &["self", "loop"]);
        let mut colon = None;
        for token in &self.tokens {
            if token.is(":", 1) {
                colon = Some(token.start);
            } else if token.is(",", 1) || token.is("=", 1) || token.is(")", 0) {
                self.edits.extend(colon.take().map(|start| (start..token.start, "")));
            }
        }
    }

    fn apply_edits(mut self) -> Respelled<'t> {
        let mut insertions = Vec::new();
        if self.edits.is_empty() {
            return Respelled { text: Cow::Borrowed(self.text), insertions };
        }
        self.edits.sort_by_key(|(range, _)| {
            (range.start, !range.is_empty(), std::cmp::Reverse(range.end))
        });
        let mut text = String::with_capacity(self.text.len() + 4 * self.edits.len());
        let mut copied = 0;
        for (range, replacement) in self.edits {
            // An edit inside a range that was replaced as a whole has nothing left to change.
            let Some(unchanged) = self.text.get(copied..range.start) else { continue };
            text.push_str(unchanged);
            text.push_str(replacement);
            text.extend(std::iter::repeat_n(' ', range.len().saturating_sub(replacement.len())));
            if replacement.len() > range.len() {
                insertions.push((text.len(), text.len() - range.end));
            }
            copied = range.end;
        }
        text.push_str(&self.text[copied..]);
        Respelled { text: Cow::Owned(text), insertions }
    }
}

//! What a query names: relations, files and functions. Where its words leave a doubt, it names too much.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Token, TokenKind, tokens, unquoted};

/// Names are in lower case, unless they may be a file's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mentions {
    /// Each by the parts that are spelled out. Those that can only be a CTE are left out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub relations: BTreeSet<Vec<String>>,
    /// Names inside a recursive `with`, which are its own CTE or else a relation.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub perhaps_relations: BTreeSet<Vec<String>>,
    /// Texts that stand where a relation could.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub files: BTreeSet<String>,
    /// Each with its first argument, if that is a text or a list of texts.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub table_functions: BTreeSet<(String, Option<Vec<String>>)>,
    /// All that is called, each with the fewest arguments that it gets. A sample is a call of `random`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, usize>,
    /// What stands before the dot in a call, which may be a database.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub qualifiers: BTreeSet<String>,
    /// Whether it picks or lists rows in the order in which they are stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub minds_order: bool,
}

/// What lies between a pair of brackets.
#[derive(Default)]
struct Frame {
    clause: Clause,
    expects_table: bool,
    /// The arguments of the likes of `extract`, among which `from` starts no clause.
    is_from_a_separator: bool,
    is_recursive: bool,
    ctes: Vec<String>,
    /// The CTE whose body is being read.
    open_cte: Option<String>,
    /// Whether these brackets hold a CTE's body.
    is_cte_body: bool,
    /// The function whose arguments these are.
    callee: Option<String>,
    commas: usize,
    picks_rows: bool,
    has_order: bool,
    has_clauses: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Clause {
    /// No word has been seen yet.
    #[default]
    Start,
    With,
    From,
    Other,
}

#[rustfmt::skip]
const AFTER_FROM: [&str; 11] = [
    "select", "where", "group", "having", "qualify", "window", "order", "limit", "offset", "fetch", "returning",
];
/// Reserved words, which no function can be named.
const BEFORE_BRACKETS: [&str; 11] =
    ["as", "in", "and", "or", "not", "on", "when", "then", "else", "cast", "all"];
const CALLED_BARE: [&str; 5] =
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];
/// With no `order by` between their brackets, these follow the order of storage.
#[rustfmt::skip]
const IN_STORED_ORDER: [&str; 15] = [
    "first", "last", "any_value", "arbitrary", "list", "array_agg", "string_agg", "group_concat", "listagg",
    "json_group_array", "json_group_object", "mode", "reservoir_quantile", "array", "variant_group_array",
];
#[rustfmt::skip]
const BY_POSITION: [&str; 7] = ["row_number", "lag", "lead", "first_value", "last_value", "nth_value", "ntile"];

impl Mentions {
    pub fn of(sql: &str) -> Mentions {
        let mut mentions = Mentions::default();
        mentions.add(sql);
        mentions
    }

    /// Adds those of a statement, a script or an expression.
    pub fn add(&mut self, sql: &str) {
        let tokens: Vec<Token> = tokens(sql).collect();
        let mut reader = Reader {
            tokens: &tokens,
            at: 0,
            frame: Frame::default(),
            outer: Vec::new(),
            found: self,
        };
        while reader.at < tokens.len() {
            reader.step();
        }
        reader.end_frame();
    }
}

fn is_number(token: &Token) -> bool {
    token.text.starts_with(|first: char| first.is_ascii_digit())
}

struct Reader<'r> {
    tokens: &'r [Token<'r>],
    at: usize,
    frame: Frame,
    outer: Vec<Frame>,
    found: &'r mut Mentions,
}

impl Reader<'_> {
    /// Whether the token so far from the current one is one of `words`.
    fn is(&self, offset: isize, words: &[&str]) -> bool {
        let token = self.at.checked_add_signed(offset).and_then(|at| self.tokens.get(at));
        token.is_some_and(|token| token.is_any(words))
    }

    fn step(&mut self) {
        let token = &self.tokens[self.at];
        let expects_table = std::mem::take(&mut self.frame.expects_table);
        match token.kind {
            TokenKind::Symbol => self.symbol(token.text, expects_table),
            TokenKind::Text if expects_table => {
                match token.string() {
                    Some(path) => self.found.files.insert(path),
                    None => self.found.table_functions.insert(("a text with escapes".into(), None)),
                };
            }
            TokenKind::Text => {}
            TokenKind::Word if is_number(token) => {
                if self.frame.clause == Clause::Start {
                    self.frame.clause = Clause::Other;
                }
            }
            TokenKind::Word if !self.follows_a_qualifier() && self.keyword(expects_table) => {}
            TokenKind::Word | TokenKind::QuotedName => self.name(expects_table),
        }
        self.at += 1;
    }

    /// The dot of `100.` is none.
    fn follows_a_qualifier(&self) -> bool {
        self.is(-1, &["."]) && self.at > 1 && !is_number(&self.tokens[self.at - 2])
    }

    fn symbol(&mut self, symbol: &str, expects_table: bool) {
        match symbol {
            "(" | "[" | "{" => self.open_frame(expects_table && symbol == "("),
            ")" | "]" | "}" => {
                self.end_frame();
                let closed =
                    std::mem::replace(&mut self.frame, self.outer.pop().unwrap_or_default());
                if closed.is_cte_body {
                    self.frame.ctes.extend(self.frame.open_cte.take());
                }
            }
            "," => {
                self.frame.commas += 1;
                self.frame.expects_table = self.frame.clause == Clause::From;
            }
            ";" => {
                self.end_frame();
                self.frame = Frame::default();
            }
            _ => {}
        }
    }

    fn open_frame(&mut self, expects_table: bool) {
        let numbers_rows = |name: &&str| self.found.functions.contains_key(*name);
        let inner = Frame {
            expects_table,
            is_from_a_separator: self.is(-1, &["extract", "substring", "trim", "overlay"]),
            is_cte_body: self.frame.clause == Clause::With && self.is(-1, &["as", "materialized"]),
            picks_rows: self.is(-1, &IN_STORED_ORDER)
                || (self.is(-1, &["over"]) && BY_POSITION.iter().any(numbers_rows)),
            ..Frame::default()
        };
        self.frame.picks_rows |= self.is(-1, &["on"]) && self.is(-2, &["distinct"]);
        self.outer.push(std::mem::replace(&mut self.frame, inner));
    }

    fn end_frame(&mut self) {
        self.found.minds_order |= self.frame.picks_rows && !self.frame.has_order;
        if let Some(callee) = self.frame.callee.take() {
            // The commas of a subquery or an ordering part no arguments.
            let is_plain = !self.frame.has_clauses;
            let arguments = if self.is(-1, &["("]) {
                0
            } else if is_plain {
                self.frame.commas + 1
            } else {
                1
            };
            self.call(callee, arguments);
        }
    }

    fn call(&mut self, function: String, arguments: usize) {
        let fewest = self.found.functions.entry(function).or_insert(arguments);
        *fewest = arguments.min(*fewest);
    }

    /// Says whether the word was one that shapes the statement.
    fn keyword(&mut self, expects_table: bool) -> bool {
        let is = |words: &[&str]| self.is(0, words);
        let clause = self.frame.clause;
        let starts_query = clause == Clause::Start || clause == Clause::With || expects_table;
        let is_comparison = self.is(-1, &["distinct"]) && self.is(-2, &["is", "not"]);
        let (clause, expects_table) = if is(&["from"]) {
            if self.frame.is_from_a_separator || is_comparison {
                (clause, false)
            } else {
                (Clause::From, true)
            }
        } else if is(&["join"]) {
            self.found.minds_order |= self.is(-1, &["positional"]);
            (Clause::From, true)
        } else if is(&["lateral", "only"]) {
            (clause, expects_table)
        } else if is(&["tablesample"]) || (is(&["using"]) && self.is(1, &["sample"])) {
            self.call("random".into(), 0);
            (clause, false)
        } else if is(&["using"]) {
            (clause, clause == Clause::From && !self.is(1, &["("]))
        } else if is(&["merge"]) && self.is(1, &["into"]) {
            (Clause::From, false)
        } else if is(&["with"])
            && (clause == Clause::Start
                || self.is(-1, &["as"])
                || self.is(2, &["as"])
                || self.is(1, &["recursive"]))
            && !self.is(1, &["ordinality"])
        {
            self.frame.is_recursive = self.is(1, &["recursive"]);
            (Clause::With, false)
        } else if is(&["union", "except", "intersect"]) {
            (Clause::Other, false)
        } else if is(&AFTER_FROM) {
            let (picks_rows, orders) = (is(&["limit", "offset", "fetch"]), is(&["order"]));
            self.frame.picks_rows |= picks_rows;
            self.frame.has_order |= orders;
            (Clause::Other, false)
        } else if is(&["values"]) && starts_query {
            (if clause == Clause::From { clause } else { Clause::Other }, false)
        } else if is(&["table"]) && self.is(1, &["("]) {
            (Clause::Other, true)
        } else if is(&[
            "table",
            "describe",
            "summarize",
            "show",
            "pivot",
            "unpivot",
            "pivot_wider",
            "pivot_longer",
        ]) && (clause != Clause::From || expects_table)
            && !self.is(-1, &["alter", "on", "temp", "temporary"])
        {
            if is(&["describe", "show"]) {
                self.found.table_functions.insert(("describe".into(), None));
            }
            (if clause == Clause::From { clause } else { Clause::Other }, true)
        } else {
            return false;
        };
        self.frame.clause = clause;
        self.frame.has_clauses = true;
        self.frame.expects_table = expects_table;
        true
    }

    /// Reads up to the last part of a dotted name.
    fn name(&mut self, expects_table: bool) {
        let starts_cte =
            self.frame.clause == Clause::With && self.is(-1, &["with", "recursive", ","]);
        let first = self.at;
        while self.is(1, &["."]) && self.tokens.get(self.at + 2).is_some_and(Token::is_name) {
            self.at += 2;
        }
        if self.frame.clause == Clause::Start {
            self.frame.clause = if expects_table { Clause::From } else { Clause::Other };
        }
        let part = |token: &Token| unquoted(token.text);
        let lower = |token: &Token| part(token).to_ascii_lowercase();
        let (written, last) = (&self.tokens[first..=self.at], &self.tokens[self.at]);
        // A named window's order is not looked up.
        let is_named_window = last.is("over") && !self.is(1, &["("]);
        self.found.minds_order |= last.is("rowid") || is_named_window;
        self.frame.picks_rows |= last.is("rows");
        if starts_cte {
            self.frame.open_cte = Some(lower(last));
        } else if self.is(1, &["("]) {
            if written.len() > 1 {
                self.found.qualifiers.insert(lower(&written[0]));
            }
            if expects_table {
                let call = (lower(last), self.first_argument());
                self.found.table_functions.insert(call);
            }
            self.at += 1;
            self.open_frame(false);
            self.frame.callee =
                Some(lower(last)).filter(|word| !BEFORE_BRACKETS.contains(&word.as_str()));
        } else if last.is_any(&CALLED_BARE) {
            self.call(lower(last), 0);
        } else if expects_table && self.is(1, &[":"]) && !self.is(2, &[":"]) {
            // An alias that stands before its table.
            self.at += 1;
            self.frame.expects_table = true;
        } else if expects_table {
            self.relation(written.iter().step_by(2).map(part).collect());
        }
    }

    fn relation(&mut self, parts: Vec<String>) {
        let frames = || self.outer.iter().chain([&self.frame]);
        let bare = parts.last().map(|name| name.to_ascii_lowercase());
        let is_being_defined = frames().any(|frame| frame.is_recursive && frame.open_cte == bare);
        if parts.len() == 1
            && frames().flat_map(|frame| &frame.ctes).any(|cte| Some(cte) == bare.as_ref())
        {
            return;
        }
        match is_being_defined && parts.len() < 3 {
            true => self.found.perhaps_relations.insert(parts),
            false => self.found.relations.insert(parts),
        };
    }

    fn first_argument(&self) -> Option<Vec<String>> {
        let arguments = self.tokens.get(self.at + 2..)?;
        let (texts, after) = match arguments.split_first()? {
            (open, rest) if open.is("[") => {
                let (items, rest) = rest.split_at(rest.iter().position(|token| token.is("]"))?);
                let items = items.iter().filter(|token| !token.is(","));
                (items.map(Token::string).collect::<Option<_>>()?, &rest[1..])
            }
            (only, rest) => (vec![only.string()?], rest),
        };
        after.first()?.is_any(&[",", ")"]).then_some(texts)
    }
}

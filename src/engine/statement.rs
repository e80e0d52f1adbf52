//! What a statement does, as far as its words tell. One that is not recognised may do anything.

use crate::sql::{self, Token, TokenKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It reads, or changes only what ends with its connection.
    None,
    Begin,
    Commit,
    Rollback,
    Checkpoint,
    /// It sets up the open instance, and stores nothing: `set`, `load`, `attach`, a secret.
    Configure,
    WriteRows,
    /// It makes, drops or alters what it names.
    Define,
    /// It writes a file, which no rollback takes back.
    WriteFile,
    Unknown,
}

/// How the names of functions start that write from inside a `select`.
const WRITING_FUNCTIONS: [&str; 11] = [
    "dbgen",
    "dsdgen",
    "enable_logging",
    "enable_profiling",
    "ducklake_add_",
    "ducklake_cleanup_",
    "ducklake_delete_",
    "ducklake_expire_",
    "ducklake_flush_",
    "ducklake_merge_",
    "ducklake_rewrite_",
];

impl Effect {
    pub fn of(statement: &str) -> Effect {
        // The opening words settle most statements, and a model's query may be long.
        let opening: Vec<Token> = sql::tokens(statement).take(5).collect();
        let Some(verb) = opening.first() else { return Effect::None };
        let opens_with = |words: &[&str]| opening.iter().any(|token| token.is_any(words));
        let all = || sql::tokens(statement).collect::<Vec<_>>();
        match verb.text.to_ascii_lowercase().as_str() {
            "begin" | "start" => Effect::Begin,
            "commit" | "end" => Effect::Commit,
            "rollback" | "abort" => Effect::Rollback,
            "use" | "analyze" | "vacuum" => Effect::None,
            "checkpoint" | "force" => Effect::Checkpoint,
            // It counts as its statement, since nothing can be told of the `execute` that follows.
            "prepare" if Destination::of(inner(&all())).is_some() => Effect::WriteRows,
            "prepare" => Effect::None,
            "pragma" | "call" if opening.get(1).is_some_and(is_known_to_read) => Effect::None,
            "set" | "reset" | "load" | "install" | "attach" | "detach" => Effect::Configure,
            "create" if opens_with(&["secret"]) => Effect::Configure,
            "create" if is_temporary(&opening) => Effect::None,
            "create" | "drop" | "alter" => Effect::Define,
            "insert" | "update" | "delete" | "merge" | "truncate" | "comment" => Effect::WriteRows,
            "export" => Effect::WriteFile,
            "copy" => match Copy::of(&all()) {
                Copy::FromFile => Effect::WriteRows,
                Copy::ToFile(_) => Effect::WriteFile,
                Copy::Database => Effect::Unknown,
            },
            "explain" if !opens_with(&["analyze", "analyse"]) => Effect::None,
            "select" | "from" | "with" | "(" | "values" | "table" | "describe" | "show"
            | "summarize" | "pivot" | "unpivot" => of_query(&all()),
            _ => Effect::Unknown,
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, Effect::WriteRows | Effect::Define | Effect::WriteFile | Effect::Unknown)
    }
}

fn is_known_to_read(function: &Token) -> bool {
    const STARTS: [&str; 12] = [
        "table_info",
        "show",
        "database_",
        "storage_info",
        "version",
        "duckdb_",
        "pragma_",
        "threads",
        "memory_limit",
        "enable_progress",
        "disable_",
        "enable_object_cache",
    ];
    STARTS.iter().any(|start| function.text.to_ascii_lowercase().starts_with(start))
}

/// The statement that a `prepare` or an `explain analyze` holds, or else the whole.
pub fn inner<'t>(tokens: &'t [Token<'t>]) -> &'t [Token<'t>] {
    match tokens {
        [first, _, third, rest @ ..] if first.is("prepare") && third.is("as") => rest,
        [first, second, rest @ ..]
            if first.is("explain") && second.is_any(&["analyze", "analyse"]) =>
        {
            rest
        }
        whole => whole,
    }
}

fn is_temporary(opening: &[Token]) -> bool {
    let mut words = opening[1..].iter().skip_while(|token| token.is_any(&["or", "replace"]));
    words.next().is_some_and(|word| word.is_any(&["temp", "temporary"]))
}

fn of_query(tokens: &[Token]) -> Effect {
    if writes_from_inside(tokens) {
        Effect::Unknown
    } else if Destination::of(tokens).is_some() || has_cte(tokens, &ROW_VERBS) {
        Effect::WriteRows
    } else {
        Effect::None
    }
}

const ROW_VERBS: [&str; 4] = ["insert", "update", "delete", "merge"];

fn has_cte(tokens: &[Token], verbs: &[&str]) -> bool {
    tokens.windows(3).any(|three| {
        three[0].is_any(&["as", "materialized"]) && three[1].is("(") && three[2].is_any(verbs)
    })
}

/// Whether it holds a call or a CTE that writes outside the statement's own database.
pub fn writes_from_inside(tokens: &[Token]) -> bool {
    let calls_a_writer = |pair: &[Token]| {
        pair[1].is("(") && {
            let name = sql::unquoted(pair[0].text).to_ascii_lowercase();
            name.ends_with("_execute")
                || WRITING_FUNCTIONS.iter().any(|start| name.starts_with(start))
        }
    };
    tokens.windows(2).any(calls_a_writer) || has_cte(tokens, &["copy"])
}

/// Which way a `COPY` goes.
pub enum Copy {
    FromFile,
    /// With the file's path, unless an expression gives it.
    ToFile(Option<String>),
    Database,
}

impl Copy {
    pub fn of(tokens: &[Token]) -> Copy {
        let direction = outermost(tokens).find(|(_, token)| token.is_any(&["to", "from"]));
        match direction.map(|(at, _)| (at, &tokens[at..])) {
            Some((1, [from, ..])) if from.is("from") => Copy::Database,
            Some((_, [from, ..])) if from.is("from") => Copy::FromFile,
            Some((_, [_, path, options @ ..]))
                if options.first().is_none_or(|next| next.is("(") || next.is_name()) =>
            {
                Copy::ToFile(path.string())
            }
            _ => Copy::ToFile(None),
        }
    }
}

/// The tokens that stand outside all brackets, with their positions.
fn outermost<'t>(tokens: &'t [Token]) -> impl Iterator<Item = (usize, &'t Token<'t>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })
}

/// What a statement writes to.
pub struct Destination {
    /// The parts of its name, as far as they are spelled out.
    pub parts: Vec<String>,
    pub is_schema: bool,
    pub is_created: bool,
}

impl Destination {
    pub fn of(tokens: &[Token]) -> Option<Destination> {
        #[rustfmt::skip]
        const VERBS: [&str; 10] = [
            "insert", "update", "delete", "merge", "create", "drop", "alter", "truncate", "comment", "copy",
        ];
        #[rustfmt::skip]
        const BEFORE_THE_NAME: [&str; 21] = [
            "temp", "temporary", "or", "replace", "ignore", "into", "from", "on", "if", "not", "exists", "unique", "table", "view",
            "column", "schema", "sequence", "macro", "function", "type", "index",
        ];
        let has_ctes = tokens.first()?.is("with");
        let is_verb = |token: &Token| token.is_any(&VERBS) || token.is_any(&["select", "from"]);
        let (at, verb) = outermost(tokens).find(|(_, token)| !has_ctes || is_verb(token))?;
        if !verb.is_any(&VERBS) {
            return None;
        }
        let mut rest = &tokens[at + 1..];
        if verb.is("create") && rest.iter().take(2).any(|token| token.is("index")) {
            rest = &rest[rest.iter().position(|token| token.is("on"))?..];
        }
        let is_qualifier = |at: usize| rest.get(at + 1).is_some_and(|next| next.is("."));
        let start =
            (0..rest.len()).find(|at| !rest[*at].is_any(&BEFORE_THE_NAME) || is_qualifier(*at))?;
        let (keywords, name) = rest.split_at(start);
        let mut parts = Vec::new();
        for pair in name.chunks(2).take_while(|pair| pair[0].kind != TokenKind::Symbol) {
            parts.push(pair[0].string().unwrap_or_else(|| sql::unquoted(pair[0].text)));
            if !pair.get(1).is_some_and(|next| next.is(".")) {
                break;
            }
        }
        let is_schema = keywords.iter().any(|token| token.is("schema"));
        Some(Destination { parts, is_schema, is_created: verb.is("create") })
    }
}

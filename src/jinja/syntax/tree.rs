//! The tree that the evaluator walks. It owns its text, and its names are resolved to slots.

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place};
use crate::jinja::library::{Filter, Test};
use crate::jinja::python::operators::{Comparison, Operator};
use crate::jinja::{Dict, Value};

/// Where a template's text stands.
#[derive(Clone)]
pub struct Source {
    at: Place,
    /// Whether offsets into the text are offsets into `at`, as they are not for quoted YAML.
    exact: bool,
}

impl Source {
    pub fn new(text: &str, at: &Place) -> Self {
        Self { at: at.clone(), exact: std::ptr::eq(at.text(), text) || at.text() == text }
    }

    pub fn place(&self, span: impl Into<Range<usize>>) -> Place {
        if self.exact { self.at.slice(span.into()) } else { self.at.clone() }
    }

    /// A part of a literal text, by offsets into what it wrote, where each `\r\n` was one byte.
    pub fn place_in_literal(&self, literal: Span, written: Range<usize>) -> Place {
        let place = self.place(literal);
        if !self.exact {
            return place;
        }
        let original = |mut offset: usize| {
            for (line_end, _) in place.text().match_indices("\r\n") {
                if line_end >= offset {
                    break;
                }
                offset += 1;
            }
            offset
        };
        place.slice(original(written.start)..original(written.end))
    }

    pub fn error(&self, message: impl Into<String>, span: impl Into<Range<usize>>) -> Diagnostic {
        Diagnostic::error(message).at(&self.place(span))
    }

    pub fn unclosed(&self, block: &str, opening: Range<usize>) -> Diagnostic {
        self.error(format!("this `{block}` is never closed by `{{% end{block} %}}`"), opening)
    }

    pub fn unopened(&self, block: &str, closing: Range<usize>) -> Diagnostic {
        self.error(format!("`end{block}` has no open `{block}` to close"), closing)
    }
}

/// Byte offsets into a template's text, or into its output.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl From<Span> for Range<usize> {
    fn from(span: Span) -> Self {
        span.start as usize..span.end as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    Template,
    Macro,
    /// The body of a `call` block.
    Caller,
    RecursiveLoop,
}

/// Code that runs in a frame of its own. Its parameters are the first slots.
pub struct Function {
    pub kind: FunctionKind,
    pub name: Arc<str>,
    pub source: Source,
    pub parameters: Vec<Parameter>,
    pub implicit: Implicit,
    pub slot_count: usize,
    /// Whether functions are defined inside it, which must be able to reach its frame.
    pub has_closures: bool,
    pub body: Vec<Stmt>,
}

pub struct Parameter {
    pub name: Arc<str>,
    pub default: Option<Expr>,
}

/// The slots of the parameters that a macro gains by mentioning them.
#[derive(Clone, Copy, Default)]
pub struct Implicit {
    pub varargs: Option<usize>,
    pub kwargs: Option<usize>,
    pub caller: Option<usize>,
}

/// Statements with variables of their own, which are unset each time it is entered.
pub struct Scope {
    pub slots: Range<usize>,
    pub body: Vec<Stmt>,
}

pub enum Stmt {
    Text(Box<str>, Span),
    Emit(Expr),
    Do(Expr),
    /// `return(x)` as a whole statement, which can leave without making an error.
    Return(Expr),
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    For(Arc<For>),
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Scope),
    /// A `set` block, or without a target a `filter` block.
    Capture(Box<Capture>),
    Break,
    Continue,
}

pub struct Capture {
    pub scope: Scope,
    /// Receives the text, for `result` to read.
    pub slot: usize,
    pub result: Expr,
    pub target: Option<Target>,
}

pub struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub scope: Scope,
    pub otherwise: Scope,
    /// The slot of `loop`, if the body mentions it.
    pub loop_slot: Option<usize>,
    /// If so, it is the whole body of a function with [`For::RECURSIVE_PARAMETERS`].
    pub recursive: bool,
}

impl For {
    /// The items, the depth and the function itself, under names that no template can spell.
    pub const RECURSIVE_PARAMETERS: [&str; 3] = ["loop items", "loop depth", "loop body"];
    pub const DEPTH_SLOT: usize = 1;
    pub const BODY_SLOT: usize = 2;
}

pub enum Target {
    Slot(usize),
    Unpack(Vec<Target>, Span),
    /// An attribute of a namespace.
    Attr(Box<Expr>, Arc<str>),
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    Const(Value),
    Variable(Variable),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attr(Box<Expr>, Arc<str>),
    Item(Box<Expr>, Box<Expr>),
    Slice(Box<Expr>, Box<[Expr; 3]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Arithmetic(Box<Expr>, Operator, Box<Expr>),
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    /// The condition, the value if it holds, and the value if not.
    Choose(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Argument>),
    Filter(Box<Applied<Filter>>),
    Test(Box<Applied<Test>>),
    Closure(Arc<Function>),
    /// Starts a recursive loop over these items.
    Recurse(Arc<Function>, Box<Expr>),
    /// A mistake that counts only if it is reached.
    Fail(Diagnostic),
}

pub struct Variable {
    pub name: Arc<str>,
    /// Every scope that assigns the name, innermost first. The first slot that is set wins.
    pub slots: Vec<Slot>,
    /// Whether to ask the host when none is set. A parameter hides the host's name even then.
    pub reaches_host: bool,
}

#[derive(Clone, Copy)]
pub struct Slot {
    /// How many functions outward its frame is.
    pub up: usize,
    pub index: usize,
}

/// A filter or test with what it is applied to.
pub struct Applied<F> {
    pub name: &'static str,
    pub name_span: Span,
    pub function: F,
    pub subject: Expr,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    pub passing: Passing,
    pub value: Expr,
}

pub enum Passing {
    Position,
    Name(Arc<str>),
    /// `*items`
    Spread,
    /// `**entries`
    SpreadNames,
}

impl Expr {
    /// Its value, if it is written out in full.
    pub fn literal(&self) -> Option<Value> {
        let all = |items: &[Expr]| items.iter().map(Expr::literal).collect::<Option<Vec<_>>>();
        match &self.kind {
            ExprKind::Const(value) => Some(value.clone()),
            ExprKind::List(items) => all(items).map(Value::from),
            ExprKind::Tuple(items) => all(items).map(Value::tuple),
            ExprKind::Dict(entries) => {
                let dict = Dict::default();
                for (key, value) in entries {
                    dict.try_insert(key.literal()?, value.literal()?).ok()?;
                }
                Some(dict.into())
            }
            _ => None,
        }
    }

    /// `a` or `a.b.c`, if that is all it is.
    pub fn dotted_name(&self) -> Option<String> {
        match &self.kind {
            ExprKind::Variable(variable) => Some(variable.name.to_string()),
            ExprKind::Attr(owner, name) => Some(owner.dotted_name()? + "." + name),
            _ => None,
        }
    }
}

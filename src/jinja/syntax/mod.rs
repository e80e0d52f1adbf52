//! From text to tree: respell, parse with minijinja, then lower.

mod dialect;
mod expressions;
pub mod scan;
mod scopes;
mod statements;
pub mod strings;
pub mod tree;

use minijinja::machinery::{self, ast};
use minijinja::syntax::SyntaxConfig;

use self::dialect::Respelled;
use self::scopes::Scopes;
use self::tree::{Function, FunctionKind, Source, Span, Stmt};
use super::Value;
use crate::diagnostic::{Place, Result, SourceFile};

pub fn compile_template(text: &str, at: &Place) -> Result<Function> {
    let source = Source::new(text, at);
    if scan::has_jinja(text) {
        return parse(text, &source, |lowering, statements| {
            lowering.function(FunctionKind::Template, "template", &[], &[], statements)
        });
    }
    let span = Span { start: 0, end: text.len() as u32 };
    let text = strings::normalize_newlines(text);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    Ok(Function {
        kind: FunctionKind::Template,
        name: "template".into(),
        source,
        parameters: Vec::new(),
        implicit: tree::Implicit::default(),
        slot_count: 0,
        has_closures: false,
        body: vec![Stmt::Text(text.into(), span)],
    })
}

/// Compiles a block that defines one macro, test or materialization.
pub fn compile_macro(name: &str, whole: &Place) -> Result<Function> {
    let source = Source::new(whole.text(), whole);
    parse(whole.text(), &source, |lowering, statements| match statements {
        [ast::Stmt::Macro(definition)] => {
            lowering.definition(FunctionKind::Macro, name, definition)
        }
        _ => Err(source.error("expected the definition of one macro", 0..2)),
    })
}

/// The value of text such as `[1, 'a']`, if it is only a literal.
pub fn parse_literal(text: &str) -> Option<Value> {
    let file = SourceFile::new("", format!("{{{{ {text} }}}}"));
    match &compile_template(&file.text, &Place::whole(&file)).ok()?.body[..] {
        [Stmt::Emit(expression)] => expression.literal(),
        _ => None,
    }
}

fn parse<T>(
    text: &str,
    source: &Source,
    lower: impl FnOnce(&mut Lowering, &[ast::Stmt]) -> Result<T>,
) -> Result<T> {
    let respelled = dialect::respell(text, source)?;
    let parsed =
        machinery::parse(&respelled.text, "", SyntaxConfig::default()).map_err(|error| {
            let range = error.range().unwrap_or(0..0);
            let detail = error.detail().unwrap_or("this cannot be read");
            let detail =
                detail.replace("end of variable block", "`}}`").replace("end of block", "`%}`");
            let range =
                respelled.original_offset(range.start)..respelled.original_offset(range.end);
            source.error(format!("invalid Jinja: {detail}"), range)
        })?;
    let mut lowering =
        Lowering { text, source, respelled: &respelled, scopes: Scopes::default(), conditions: 0 };
    match &parsed {
        ast::Stmt::Template(template) => lower(&mut lowering, &template.children),
        other => lower(&mut lowering, std::slice::from_ref(other)),
    }
}

/// Turns minijinja's tree into ours.
struct Lowering<'t> {
    /// As it was written, before respelling.
    text: &'t str,
    source: &'t Source,
    respelled: &'t Respelled<'t>,
    scopes: Scopes<'t>,
    /// How many `if`s are open. Under one, an unknown filter fails only when it is reached.
    conditions: usize,
}

impl<'t> Lowering<'t> {
    fn span(&self, span: machinery::Span) -> Span {
        let original = |offset: u32| {
            self.text.floor_char_boundary(self.respelled.original_offset(offset as usize)) as u32
        };
        Span { start: original(span.start_offset), end: original(span.end_offset) }
    }

    /// Of a slice of the respelled text. The parser's own span has the whitespace that `-` strips.
    fn span_of_literal(&self, literal: &str) -> Span {
        let offset = literal.as_ptr().addr().saturating_sub(self.respelled.text.as_ptr().addr());
        let start = self.respelled.original_offset(offset) as u32;
        Span { start, end: start + literal.len() as u32 }
    }

    fn written(&self, span: Span) -> &'t str {
        self.text.get(std::ops::Range::from(span)).unwrap_or_default()
    }
}

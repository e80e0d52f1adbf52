//! What can be learned about a template without running it.

use super::python::operators::Comparison;
use super::syntax::tree::{Argument, Expr, ExprKind, Function, Passing, Stmt};
use super::{Template, Value};
use crate::diagnostic::Place;

#[derive(Clone, Debug)]
pub struct StaticCall {
    /// Such as `ref` or `adapter.dispatch`.
    pub callee: String,
    pub place: Place,
    /// Each is `Some` if it is a literal.
    pub positional: Vec<Option<Value>>,
    /// The place is that of the value.
    pub named: Vec<(String, Option<Value>, Place)>,
}

impl Template {
    /// Every call of a name or a dotted name, in the order of the text. A `return(...)` that is a
    /// whole statement is not a call.
    pub fn calls(&self) -> Vec<StaticCall> {
        let source = &self.code.source;
        let mut calls = Vec::new();
        visit_function(&self.code, &mut |expression| {
            let ExprKind::Call(callee, arguments) = &expression.kind else { return };
            let Some(callee) = callee.dotted_name() else { return };
            let place = source.place(expression.span);
            let mut call = StaticCall { callee, place, positional: Vec::new(), named: Vec::new() };
            for Argument { passing, value } in arguments {
                match passing {
                    Passing::Position => call.positional.push(value.literal()),
                    Passing::Spread => call.positional.push(None),
                    Passing::Name(name) => call.named.push((
                        name.to_string(),
                        value.literal(),
                        source.place(value.span),
                    )),
                    Passing::SpreadNames => {}
                }
            }
            calls.push(call);
        });
        calls
    }

    /// The names that it may look up outside itself, called or not, each with the member that it
    /// takes: `pkg.name` and `pkg['name']` give one, and `pkg[which]` and a lone `pkg` none.
    pub fn global_names(&self) -> Vec<(String, Option<String>)> {
        let mut names = Vec::new();
        let mut owners = Vec::<*const Expr>::new();
        visit_function(&self.code, &mut |expression| {
            let (owner, member) = match &expression.kind {
                ExprKind::Attr(owner, member) => (&**owner, Some(member.to_string())),
                ExprKind::Item(owner, key) => (&**owner, key.literal().map(|key| key.to_string())),
                // An owner is visited straight after the expression that it is a part of.
                _ if owners.pop_if(|owner| std::ptr::eq(*owner, expression)).is_some() => return,
                _ => (expression, None),
            };
            if let ExprKind::Variable(variable) = &owner.kind
                && variable.reaches_host
            {
                names.push((variable.name.to_string(), member));
                owners.extend(
                    (!std::ptr::eq(owner, expression)).then_some(std::ptr::from_ref(owner)),
                );
            }
        });
        names
    }

    /// The strings that `subject`, such as `target.name`, is compared with or looked up among. Each
    /// comes with its place, and with whether the subject's case was folded first.
    pub fn compared_literals(&self, subject: &str) -> Vec<(String, Place, bool)> {
        let mut found = Vec::new();
        let mut note = |candidate: &Expr, literals: Vec<&Expr>| {
            let Some(folded) = mentions(candidate, subject) else { return };
            for literal in literals {
                if let ExprKind::Const(Value::Str(text)) = &literal.kind {
                    found.push((text.to_string(), self.code.source.place(literal.span), folded));
                }
            }
        };
        visit_function(&self.code, &mut |expression| match &expression.kind {
            ExprKind::Compare(first, links) => {
                let mut left = &**first;
                for (comparison, right) in links {
                    if matches!(
                        comparison,
                        Comparison::Equal
                            | Comparison::NotEqual
                            | Comparison::In
                            | Comparison::NotIn
                    ) {
                        note(left, members(right));
                        note(right, vec![left]);
                    }
                    left = right;
                }
            }
            ExprKind::Item(table, key) if matches!(table.kind, ExprKind::Dict(_)) => {
                note(key, members(table))
            }
            ExprKind::Call(callee, arguments) => {
                if let (ExprKind::Attr(table, method), Some(key)) =
                    (&callee.kind, arguments.first())
                    && &**method == "get"
                    && matches!(table.kind, ExprKind::Dict(_))
                {
                    note(&key.value, members(table));
                }
            }
            _ => {}
        });
        found
    }
}

/// If the expression is `subject`, whether its case is folded.
fn mentions(expression: &Expr, subject: &str) -> Option<bool> {
    let folded = |name: &str, inner| {
        (matches!(name, "lower" | "upper") && mentions(inner, subject).is_some()).then_some(true)
    };
    match &expression.kind {
        ExprKind::Filter(filter) => folded(filter.name, &filter.subject),
        ExprKind::Call(callee, _) => match &callee.kind {
            ExprKind::Attr(inner, method) => folded(method, inner),
            _ => None,
        },
        ExprKind::Item(owner, key) => {
            (format!("{}.{}", owner.dotted_name()?, key.literal()?) == subject).then_some(false)
        }
        _ => (expression.dotted_name()? == subject).then_some(false),
    }
}

/// The items or keys of a container that is written out, or else the expression itself.
fn members(expression: &Expr) -> Vec<&Expr> {
    match &expression.kind {
        ExprKind::List(items) | ExprKind::Tuple(items) => items.iter().collect(),
        ExprKind::Dict(entries) => entries.iter().map(|(key, _)| key).collect(),
        _ => vec![expression],
    }
}

type Visitor<'a> = dyn FnMut(&Expr) + 'a;

fn visit_function(function: &Function, visit: &mut Visitor) {
    visit_all(function.parameters.iter().filter_map(|parameter| parameter.default.as_ref()), visit);
    visit_statements(&function.body, visit);
}

fn visit_statements(statements: &[Stmt], visit: &mut Visitor) {
    for statement in statements {
        match statement {
            Stmt::Text(..) | Stmt::Break | Stmt::Continue => {}
            Stmt::Emit(value) | Stmt::Do(value) | Stmt::Return(value) | Stmt::Set(_, value) => {
                visit_expression(value, visit)
            }
            Stmt::If(branches, otherwise) => {
                for (condition, body) in branches {
                    visit_expression(condition, visit);
                    visit_statements(body, visit);
                }
                visit_statements(otherwise, visit);
            }
            Stmt::For(each) => {
                visit_all(std::iter::once(&each.items).chain(&each.condition), visit);
                visit_statements(&each.scope.body, visit);
                visit_statements(&each.otherwise.body, visit);
            }
            Stmt::With(assignments, scope) => {
                visit_all(assignments.iter().map(|(_, value)| value), visit);
                visit_statements(&scope.body, visit);
            }
            Stmt::Capture(capture) => {
                visit_expression(&capture.result, visit);
                visit_statements(&capture.scope.body, visit);
            }
        }
    }
}

fn visit_all<'e>(expressions: impl IntoIterator<Item = &'e Expr>, visit: &mut Visitor) {
    expressions.into_iter().for_each(|expression| visit_expression(expression, visit));
}

fn visit_call(first: &Expr, arguments: &[Argument], visit: &mut Visitor) {
    visit_all(
        std::iter::once(first).chain(arguments.iter().map(|argument| &argument.value)),
        visit,
    );
}

fn visit_expression(expression: &Expr, visit: &mut Visitor) {
    visit(expression);
    match &expression.kind {
        ExprKind::Const(_) | ExprKind::Variable(_) | ExprKind::Fail(_) => {}
        ExprKind::List(items) | ExprKind::Tuple(items) | ExprKind::Concat(items) => {
            visit_all(items, visit)
        }
        ExprKind::Dict(entries) => {
            visit_all(entries.iter().flat_map(|(key, value)| [key, value]), visit)
        }
        ExprKind::Attr(inner, _) | ExprKind::Not(inner) | ExprKind::Negate(inner) => {
            visit_expression(inner, visit)
        }
        ExprKind::Item(a, b)
        | ExprKind::And(a, b)
        | ExprKind::Or(a, b)
        | ExprKind::Arithmetic(a, _, b) => {
            visit_all([&**a, &**b], visit);
        }
        ExprKind::Slice(subject, bounds) => {
            visit_all(std::iter::once(&**subject).chain(&**bounds), visit)
        }
        ExprKind::Compare(first, links) => {
            visit_all(std::iter::once(&**first).chain(links.iter().map(|link| &link.1)), visit)
        }
        ExprKind::Choose(parts) => visit_all([&parts[1], &parts[0], &parts[2]], visit),
        ExprKind::Call(callee, arguments) => visit_call(callee, arguments, visit),
        ExprKind::Filter(filter) => visit_call(&filter.subject, &filter.arguments, visit),
        ExprKind::Test(test) => visit_call(&test.subject, &test.arguments, visit),
        ExprKind::Closure(function) => visit_function(function, visit),
        ExprKind::Recurse(function, items) => {
            visit_expression(items, visit);
            visit_function(function, visit);
        }
    }
}

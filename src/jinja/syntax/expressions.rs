//! Lowers expressions.

use minijinja::machinery::ast::{self, BinOpKind, CompareOpKind};
use minijinja::value::ValueKind;

use super::Lowering;
use super::dialect::CALL_FILTER;
use super::statements::CAPTURED;
use super::strings::decode_literals;
use super::tree::{Applied, Argument, Expr, ExprKind, Passing, Span};
use crate::diagnostic::Result;
use crate::jinja::Value;
use crate::jinja::library::{FILTERS, TESTS, Table};
use crate::jinja::python::numbers::parse_int;
use crate::jinja::python::operators::{Comparison, Operator, negate};

impl Lowering<'_> {
    pub(super) fn variable(&mut self, name: &str, span: Span) -> Expr {
        Expr { kind: ExprKind::Variable(self.scopes.resolve(name)), span }
    }

    pub(super) fn expression(&mut self, expression: &ast::Expr) -> Result<Expr> {
        let mut span = self.span(expression.span());
        let kind = match expression {
            ast::Expr::Var(_) => return Ok(self.variable(self.written(span), span)),
            ast::Expr::Const(constant) => ExprKind::Const(self.constant(&constant.value, span)?),
            ast::Expr::List(list) => ExprKind::List(self.expressions(&list.items)?),
            ast::Expr::Tuple(tuple) => ExprKind::Tuple(self.expressions(&tuple.items)?),
            ast::Expr::Map(map) => ExprKind::Dict(
                self.expressions(&map.keys)?
                    .into_iter()
                    .zip(self.expressions(&map.values)?)
                    .collect(),
            ),
            ast::Expr::GetAttr(attr) => {
                ExprKind::Attr(self.leftmost(&attr.expr, &mut span)?, attr.name.into())
            }
            ast::Expr::GetItem(item) => ExprKind::Item(
                self.leftmost(&item.expr, &mut span)?,
                Box::new(self.expression(&item.subscript_expr)?),
            ),
            ast::Expr::Slice(slice) => self.slice(slice, &mut span)?,
            ast::Expr::Call(call) => {
                ExprKind::Call(self.leftmost(&call.expr, &mut span)?, self.arguments(&call.args)?)
            }
            ast::Expr::UnaryOp(unary) => self.unary(unary, &mut span)?,
            ast::Expr::BinOp(binary) => self.binary(binary, &mut span)?,
            ast::Expr::Compare(chain) => self.comparisons(chain, &mut span)?,
            ast::Expr::IfExpr(choice) => self.choose(choice, &mut span)?,
            ast::Expr::Filter(filter)
                if let (CALL_FILTER, Some(callee)) = (filter.name, &filter.expr) =>
            {
                ExprKind::Call(self.leftmost(callee, &mut span)?, self.arguments(&filter.args)?)
            }
            ast::Expr::Filter(filter) => self.applied(
                &FILTERS,
                filter.name,
                filter.expr.as_ref(),
                &filter.args,
                &mut span,
                ExprKind::Filter,
            )?,
            ast::Expr::Test(test) => self.applied(
                &TESTS,
                test.name,
                Some(&test.expr),
                &test.args,
                &mut span,
                ExprKind::Test,
            )?,
        };
        Ok(Expr { kind, span })
    }

    fn expressions(&mut self, expressions: &[ast::Expr]) -> Result<Vec<Expr>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    /// Lowers a first operand, and makes `whole` begin with it and its parentheses. The parser's
    /// spans end in the right place, but many begin at an operator or a token early.
    fn leftmost(&mut self, operand: &ast::Expr, whole: &mut Span) -> Result<Box<Expr>> {
        let operand = self.expression(operand)?;
        let mut before = self.written(Span { start: 0, end: operand.span.start });
        let mut after = self.written(Span { start: operand.span.end, end: whole.end });
        while let Some(rest) = after.trim_start().strip_prefix(')')
            && let Some(earlier) = before.trim_end().strip_suffix('(')
        {
            (before, after) = (earlier, rest);
        }
        whole.start = before.len() as u32;
        Ok(Box::new(operand))
    }

    fn constant(&self, constant: &minijinja::Value, span: Span) -> Result<Value> {
        let invalid = |message| self.source.error(message, span);
        Ok(match constant.kind() {
            // Respelling made a string of an integer that is too long for the parser.
            ValueKind::String if self.written(span).starts_with(|c: char| c.is_ascii_digit()) => {
                parse_int(self.written(span), 0)
                    .map_err(|error| error.at(&self.source.place(span)))?
                    .ok_or_else(|| invalid("this is not an integer"))?
            }
            ValueKind::String if self.written(span).contains(['\\', '\r']) => decode_literals(
                self.written(span),
            )
            .ok_or_else(|| {
                if self.written(span).contains("\\N{") {
                    return invalid("a character cannot be given by name; use `\\u` and its code");
                }
                invalid("`\\x`, `\\u` and `\\U` must be followed by 2, 4 and 8 hexadecimal digits")
            })?
            .into(),
            ValueKind::String => constant.as_str().into(),
            ValueKind::Bool => constant.is_true().into(),
            ValueKind::Number if constant.is_integer() => i128::try_from(constant.clone())
                .map_err(|_| invalid("this integer is too large"))?
                .into(),
            ValueKind::Number => f64::try_from(constant.clone()).ok().into(),
            _ => Value::None,
        })
    }

    fn slice(&mut self, slice: &ast::Slice, span: &mut Span) -> Result<ExprKind> {
        let subject = self.leftmost(&slice.expr, span)?;
        let mut bound = |bound: &Option<ast::Expr>| match bound {
            Some(bound) => self.expression(bound),
            None => Ok(Expr { kind: ExprKind::Const(Value::None), span: *span }),
        };
        Ok(ExprKind::Slice(
            subject,
            Box::new([bound(&slice.start)?, bound(&slice.stop)?, bound(&slice.step)?]),
        ))
    }

    fn unary(&mut self, unary: &ast::UnaryOp, span: &mut Span) -> Result<ExprKind> {
        let operand = Box::new(self.expression(&unary.expr)?);
        // The `not` of `not in` and `is not` stands inside its operand.
        if !self.written(*span).starts_with(['-', 'n']) || operand.span.start < span.start {
            span.start = operand.span.start;
        }
        Ok(match (&unary.op, &operand.kind) {
            (ast::UnaryOpKind::Not, _) => ExprKind::Not(operand),
            (ast::UnaryOpKind::Neg, ExprKind::Const(number)) if number.is_number() => {
                ExprKind::Const(negate(number)?)
            }
            (ast::UnaryOpKind::Neg, _) => ExprKind::Negate(operand),
        })
    }

    fn binary(&mut self, binary: &ast::BinOp, span: &mut Span) -> Result<ExprKind> {
        let left = self.leftmost(&binary.left, span)?;
        let right = self.expression(&binary.right)?;
        let arithmetic =
            |left, operator, right| ExprKind::Arithmetic(left, operator, Box::new(right));
        let compare = |left, comparison, right| ExprKind::Compare(left, vec![(comparison, right)]);
        Ok(match binary.op {
            BinOpKind::ScAnd => ExprKind::And(left, Box::new(right)),
            BinOpKind::ScOr => ExprKind::Or(left, Box::new(right)),
            BinOpKind::Concat => concat(*left, right),
            BinOpKind::Add => arithmetic(left, Operator::Add, right),
            BinOpKind::Sub => arithmetic(left, Operator::Subtract, right),
            BinOpKind::Mul => arithmetic(left, Operator::Multiply, right),
            BinOpKind::Div => arithmetic(left, Operator::Divide, right),
            BinOpKind::FloorDiv => arithmetic(left, Operator::FloorDivide, right),
            BinOpKind::Rem => arithmetic(left, Operator::Remainder, right),
            BinOpKind::Pow => arithmetic(left, Operator::Power, right),
            BinOpKind::Eq => compare(left, Comparison::Equal, right),
            BinOpKind::Ne => compare(left, Comparison::NotEqual, right),
            BinOpKind::Lt => compare(left, Comparison::Less, right),
            BinOpKind::Lte => compare(left, Comparison::AtMost, right),
            BinOpKind::Gt => compare(left, Comparison::Greater, right),
            BinOpKind::Gte => compare(left, Comparison::AtLeast, right),
            BinOpKind::In => compare(left, Comparison::In, right),
        })
    }

    fn comparisons(&mut self, chain: &ast::Compare, span: &mut Span) -> Result<ExprKind> {
        let first = self.leftmost(&chain.expr, span)?;
        let mut links = Vec::with_capacity(chain.ops.len());
        for link in &chain.ops {
            let comparison = match link.op {
                CompareOpKind::Eq => Comparison::Equal,
                CompareOpKind::Ne => Comparison::NotEqual,
                CompareOpKind::Lt => Comparison::Less,
                CompareOpKind::Lte => Comparison::AtMost,
                CompareOpKind::Gt => Comparison::Greater,
                CompareOpKind::Gte => Comparison::AtLeast,
                CompareOpKind::In => Comparison::In,
                CompareOpKind::NotIn => Comparison::NotIn,
            };
            links.push((comparison, self.expression(&link.expr)?));
        }
        Ok(ExprKind::Compare(first, links))
    }

    fn choose(&mut self, choice: &ast::IfExpr, span: &mut Span) -> Result<ExprKind> {
        self.conditions += 1;
        let then = *self.leftmost(&choice.true_expr, span)?;
        let condition = self.expression(&choice.test_expr)?;
        let otherwise = match &choice.false_expr {
            Some(otherwise) => self.expression(otherwise)?,
            None => {
                Expr { kind: ExprKind::Const(Value::undefined(self.written(*span))), span: *span }
            }
        };
        self.conditions -= 1;
        Ok(ExprKind::Choose(Box::new([condition, then, otherwise])))
    }

    fn applied<F: Copy>(
        &mut self,
        table: &Table<F>,
        name: &str,
        subject: Option<&ast::Expr>,
        arguments: &[ast::CallArg],
        span: &mut Span,
        wrap: fn(Box<Applied<F>>) -> ExprKind,
    ) -> Result<ExprKind> {
        let name_span = Span { start: span.start, end: span.start + name.len() as u32 };
        let subject = match subject {
            Some(subject) => *self.leftmost(subject, span)?,
            None => self.variable(CAPTURED, name_span),
        };
        let arguments = self.arguments(arguments)?;
        match table.find(name).map_err(|error| error.at(&self.source.place(name_span))) {
            Ok((name, function)) => {
                Ok(wrap(Box::new(Applied { name, name_span, function, subject, arguments })))
            }
            Err(error) if self.conditions > 0 => Ok(ExprKind::Fail(error)),
            Err(error) => Err(error),
        }
    }

    pub(super) fn arguments(&mut self, arguments: &[ast::CallArg]) -> Result<Vec<Argument>> {
        let lower = |argument: &ast::CallArg| {
            let (passing, value) = match argument {
                ast::CallArg::Pos(value) => (Passing::Position, value),
                ast::CallArg::Kwarg(name, value) => {
                    (Passing::Name(self.written(self.span_of_literal(name)).into()), value)
                }
                ast::CallArg::PosSplat(value) => (Passing::Spread, value),
                ast::CallArg::KwargSplat(value) => (Passing::SpreadNames, value),
            };
            Ok(Argument { passing, value: self.expression(value)? })
        };
        arguments.iter().map(lower).collect()
    }
}

/// A run of `~` becomes one node, which builds one string.
fn concat(left: Expr, right: Expr) -> ExprKind {
    let mut parts = match left.kind {
        ExprKind::Concat(parts) => parts,
        _ => vec![left],
    };
    parts.push(right);
    ExprKind::Concat(parts)
}

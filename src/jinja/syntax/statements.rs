//! Lowers statements.

use std::sync::Arc;

use minijinja::machinery::ast;

use super::Lowering;
use super::dialect::LOADING_STATEMENTS;
use super::scan::word_at;
use super::strings::normalize_newlines;
use super::tree::{
    Argument, Capture, Expr, ExprKind, For, Function, FunctionKind, Parameter, Passing, Scope,
    Span, Stmt, Target,
};
use crate::bail;
use crate::diagnostic::Result;

/// The variable that holds the text of a `set` or `filter` block. No template can spell it.
pub const CAPTURED: &str = "captured text";

impl<'t> Lowering<'t> {
    pub(super) fn definition(
        &mut self,
        kind: FunctionKind,
        name: &str,
        definition: &ast::Macro,
    ) -> Result<Function> {
        let names: Vec<_> =
            definition.args.iter().map(|name| self.written(self.span(name.span()))).collect();
        self.function(kind, name, &names, &definition.defaults, &definition.body)
    }

    pub(super) fn function(
        &mut self,
        kind: FunctionKind,
        name: &str,
        parameters: &[&'t str],
        defaults: &[ast::Expr],
        body: &[ast::Stmt],
    ) -> Result<Function> {
        self.function_with(kind, name, parameters, defaults, |this| {
            this.declare_assigned(body);
            this.statements(body)
        })
    }

    fn function_with(
        &mut self,
        kind: FunctionKind,
        name: &str,
        names: &[&'t str],
        defaults: &[ast::Expr],
        lower_body: impl FnOnce(&mut Self) -> Result<Vec<Stmt>>,
    ) -> Result<Function> {
        self.scopes.enter_function(kind, names);
        let mut parameters = Vec::with_capacity(names.len());
        for (index, name) in names.iter().enumerate() {
            let default = (index + defaults.len())
                .checked_sub(names.len())
                .map(|last| self.expression(&defaults[last]));
            parameters.push(Parameter { name: (*name).into(), default: default.transpose()? });
        }
        let body = lower_body(self)?;
        let scopes = self.scopes.leave_function();
        Ok(Function {
            kind,
            name: name.into(),
            source: self.source.clone(),
            parameters,
            implicit: scopes.implicit,
            slot_count: scopes.slot_count,
            has_closures: scopes.has_closures,
            body,
        })
    }

    /// Declares ahead what a scope assigns, so that a closure sees variables that are set after it.
    fn declare_assigned(&mut self, statements: &[ast::Stmt]) {
        for statement in statements {
            match statement {
                ast::Stmt::Set(set) => self.declare_target(&set.target),
                ast::Stmt::SetBlock(set) => self.declare_target(&set.target),
                ast::Stmt::Macro(definition) => _ = self.declare_macro(definition),
                ast::Stmt::IfCond(choice) => {
                    self.declare_assigned(&choice.true_body);
                    self.declare_assigned(&choice.false_body);
                }
                _ => {}
            }
        }
    }

    fn declare_target(&mut self, target: &ast::Expr) {
        match target {
            ast::Expr::Var(name) => _ = self.scopes.declare(self.written(self.span(name.span()))),
            ast::Expr::List(list) => list.items.iter().for_each(|item| self.declare_target(item)),
            _ => {}
        }
    }

    fn declare_macro(&mut self, definition: &ast::Spanned<ast::Macro>) -> usize {
        let keyword = word_at(self.text, self.span(definition.span()).start as usize);
        self.scopes.declare(&self.text[word_at(self.text, keyword.end)])
    }

    fn target(&mut self, target: &ast::Expr) -> Result<Target> {
        let span = self.span(target.span());
        Ok(match target {
            ast::Expr::List(list) => Target::Unpack(
                list.items.iter().map(|item| self.target(item)).collect::<Result<_>>()?,
                span,
            ),
            ast::Expr::GetAttr(attr) => {
                Target::Attr(Box::new(self.expression(&attr.expr)?), attr.name.into())
            }
            _ => Target::Slot(self.scopes.declare(self.written(span))),
        })
    }

    /// Lowers the body of the scope that was just entered.
    fn scope_body(&mut self, body: &[ast::Stmt]) -> Result<Scope> {
        self.declare_assigned(body);
        Ok(Scope { slots: self.scopes.own_slots(), body: self.statements(body)? })
    }

    fn scope(&mut self, body: &[ast::Stmt]) -> Result<Scope> {
        self.scopes.enter_scope();
        let scope = self.scope_body(body);
        self.scopes.leave_scope();
        scope
    }

    fn statements(&mut self, statements: &[ast::Stmt]) -> Result<Vec<Stmt>> {
        let mut lowered = Vec::with_capacity(statements.len());
        for statement in statements {
            lowered.push(self.statement(statement)?);
        }
        Ok(lowered)
    }

    fn statement(&mut self, statement: &ast::Stmt) -> Result<Stmt> {
        Ok(match statement {
            ast::Stmt::EmitRaw(text) => {
                Stmt::Text(normalize_newlines(text.raw).into(), self.span_of_literal(text.raw))
            }
            ast::Stmt::EmitExpr(emit) => return_or(Stmt::Emit, self.expression(&emit.expr)?),
            ast::Stmt::Do(wrapper) => self.unwrap_do(wrapper)?,
            ast::Stmt::IfCond(choice) => self.choice(choice)?,
            ast::Stmt::ForLoop(each) if each.recursive => self.recursive_loop(each)?,
            ast::Stmt::ForLoop(each) => {
                let items = self.expression(&each.iter)?;
                self.for_loop(each, items)?
            }
            ast::Stmt::Set(set) => {
                Stmt::Set(self.target(&set.target)?, self.expression(&set.expr)?)
            }
            ast::Stmt::SetBlock(set) => {
                let target = self.target(&set.target)?;
                self.capture(
                    &set.body,
                    set.filter.as_ref(),
                    Some(target),
                    self.span(set.target.span()),
                )?
            }
            ast::Stmt::FilterBlock(block) => {
                self.capture(&block.body, Some(&block.filter), None, self.span(block.filter_span))?
            }
            ast::Stmt::WithBlock(with) => self.with_block(with)?,
            ast::Stmt::Macro(definition) => {
                let function = self.definition(FunctionKind::Macro, definition.name, definition)?;
                let closure = Expr {
                    kind: ExprKind::Closure(Arc::new(function)),
                    span: self.span(definition.span()),
                };
                Stmt::Set(Target::Slot(self.declare_macro(definition)), closure)
            }
            ast::Stmt::CallBlock(block) => self.call_block(block)?,
            // With no inheritance, a block is rendered where it stands.
            ast::Stmt::Block(block) => Stmt::With(Vec::new(), self.scope(&block.body)?),
            ast::Stmt::AutoEscape(block) => {
                let enabled = self.expression(&block.enabled)?;
                if enabled.literal().is_none_or(|enabled| enabled.is_true()) {
                    return Err(self.source.error(
                        "`autoescape` cannot be turned on; use the `escape` filter",
                        enabled.span,
                    ));
                }
                Stmt::With(Vec::new(), self.scope(&block.body)?)
            }
            ast::Stmt::Break(_) => Stmt::Break,
            ast::Stmt::Continue(_) => Stmt::Continue,
            _ => bail!("a template cannot load other files"),
        })
    }

    /// Respelling made `do x` into `do _(x)`, and did the like to tags that the parser lacks.
    fn unwrap_do(&mut self, wrapper: &ast::Spanned<ast::Do>) -> Result<Stmt> {
        let span = self.span(wrapper.span());
        let keyword_range = word_at(self.text, span.start as usize);
        let keyword = &self.text[keyword_range.clone()];
        if LOADING_STATEMENTS.contains(&keyword) {
            let message =
                format!("`{keyword}` is not supported, because a template cannot load other files");
            let error = (self.source.error(message, keyword_range))
                .hint("put the shared part in a macro, which any template can call by name");
            return Ok(Stmt::Do(Expr { kind: ExprKind::Fail(error), span }));
        }
        let mut parts = Vec::with_capacity(1);
        for argument in &wrapper.call.args {
            let ast::CallArg::Pos(part) = argument else {
                let message = format!("`{keyword}` takes an expression; to assign, use `set`");
                return Err(self.source.error(message, span));
            };
            parts.push(self.expression(part)?);
        }
        if keyword == "print" {
            let each = parts.into_iter().map(|part| return_or(Stmt::Emit, part));
            return Ok(Stmt::If(Vec::new(), each.collect()));
        }
        Ok(match <[Expr; 1]>::try_from(parts) {
            Ok([only]) => return_or(Stmt::Do, only),
            Err(parts) => Stmt::Do(Expr { kind: ExprKind::List(parts), span }),
        })
    }

    fn choice(&mut self, mut choice: &ast::IfCond) -> Result<Stmt> {
        self.conditions += 1;
        let mut branches = Vec::with_capacity(1);
        let otherwise = loop {
            branches.push((self.expression(&choice.expr)?, self.statements(&choice.true_body)?));
            match &choice.false_body[..] {
                [ast::Stmt::IfCond(next)] => choice = next,
                otherwise => break self.statements(otherwise)?,
            }
        };
        self.conditions -= 1;
        Ok(Stmt::If(branches, otherwise))
    }

    fn for_loop(&mut self, each: &ast::ForLoop, items: Expr) -> Result<Stmt> {
        self.scopes.enter_scope();
        let target = self.target(&each.target)?;
        // The condition sees the item, but not the variables of the body, nor this loop's `loop`.
        let condition =
            each.filter_expr.as_ref().map(|condition| self.expression(condition)).transpose()?;
        self.scopes.enter_scope();
        self.scopes.declare("loop");
        let scope = self.scope_body(&each.body)?;
        let state = self.scopes.own_binding("loop").filter(|state| state.is_read);
        let loop_slot = state.map(|state| state.slot);
        self.scopes.leave_scope();
        self.scopes.leave_scope();
        let otherwise = self.scope(&each.else_body)?;
        let recursive = each.recursive;
        Ok(Stmt::For(Arc::new(For {
            target,
            items,
            condition,
            scope,
            otherwise,
            loop_slot,
            recursive,
        })))
    }

    fn recursive_loop(&mut self, each: &ast::ForLoop) -> Result<Stmt> {
        let items = self.expression(&each.iter)?;
        let span = items.span;
        let names = For::RECURSIVE_PARAMETERS;
        let function =
            self.function_with(FunctionKind::RecursiveLoop, "loop", &names, &[], |this| {
                let items = this.variable(names[0], span);
                Ok(vec![this.for_loop(each, items)?])
            })?;
        Ok(Stmt::Emit(Expr { kind: ExprKind::Recurse(Arc::new(function), Box::new(items)), span }))
    }

    fn capture(
        &mut self,
        body: &[ast::Stmt],
        filter: Option<&ast::Expr>,
        target: Option<Target>,
        span: Span,
    ) -> Result<Stmt> {
        self.scopes.enter_scope();
        let slot = self.scopes.declare(CAPTURED);
        let scope = self.scope_body(body)?;
        let result = match filter {
            Some(filter) => self.expression(filter)?,
            None => self.variable(CAPTURED, span),
        };
        self.scopes.leave_scope();
        Ok(Stmt::Capture(Box::new(Capture { scope, slot, result, target })))
    }

    fn with_block(&mut self, with: &ast::WithBlock) -> Result<Stmt> {
        let values = with
            .assignments
            .iter()
            .map(|(_, value)| self.expression(value))
            .collect::<Result<Vec<_>>>()?;
        self.scopes.enter_scope();
        let targets = with
            .assignments
            .iter()
            .map(|(target, _)| self.target(target))
            .collect::<Result<Vec<_>>>()?;
        let scope = self.scope_body(&with.body)?;
        self.scopes.leave_scope();
        Ok(Stmt::With(targets.into_iter().zip(values).collect(), scope))
    }

    fn call_block(&mut self, block: &ast::CallBlock) -> Result<Stmt> {
        let span = self.span(block.call_expr_span);
        let callee = Box::new(self.expression(&block.call.expr)?);
        let mut arguments = self.arguments(&block.call.args)?;
        let body = Arc::new(self.definition(FunctionKind::Caller, "caller", &block.macro_decl)?);
        let value = Expr { kind: ExprKind::Closure(body), span };
        arguments.push(Argument { passing: Passing::Name("caller".into()), value });
        Ok(Stmt::Emit(Expr { kind: ExprKind::Call(callee, arguments), span }))
    }
}

fn return_or(statement: fn(Expr) -> Stmt, mut expression: Expr) -> Stmt {
    if let ExprKind::Call(callee, arguments) = &mut expression.kind
        && matches!(&callee.kind, ExprKind::Variable(callee) if &*callee.name == "return" && callee.slots.is_empty())
        && matches!(arguments[..], [Argument { passing: Passing::Position, .. }])
    {
        return Stmt::Return(arguments.remove(0).value);
    }
    statement(expression)
}

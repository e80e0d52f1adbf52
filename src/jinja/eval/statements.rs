//! Runs statements.

use super::Interpreter;
use super::frame::Frame;
use super::output::Output;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::Value;
use crate::jinja::library::{Namespace, check_converted, is_conversion};
use crate::jinja::python::iter::Generator;
use crate::jinja::syntax::tree::{
    Capture, Expr, ExprKind, FunctionKind, Scope, Span, Stmt, Target,
};

/// How a run of statements ended.
pub enum Flow {
    Finished,
    Break,
    Continue,
    Return(Value),
}

impl Interpreter {
    pub(super) fn run(
        &mut self,
        statements: &[Stmt],
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        self.spend(statements.len())?;
        for statement in statements {
            let flow = match statement {
                Stmt::Text(text, span) => out.write_text(text, *span).map(|()| Flow::Finished),
                Stmt::Emit(expression) => {
                    self.emit(expression, frame, out).map(|()| Flow::Finished)
                }
                Stmt::Do(expression) => self.evaluate(expression, frame).map(|_| Flow::Finished),
                Stmt::Set(target, expression) => {
                    self.set(target, expression, frame).map(|()| Flow::Finished)
                }
                Stmt::Return(expression) => self.leave(expression, frame),
                Stmt::If(branches, otherwise) => {
                    let body = self.choose_branch(branches, frame)?.unwrap_or(otherwise);
                    self.run(body, frame, out)
                }
                Stmt::For(each) => self
                    .run_loop(each, frame, out)
                    .map_err(|error| frame.locate(error, each.items.span)),
                Stmt::With(assignments, scope) => self.run_with(assignments, scope, frame, out),
                Stmt::Capture(capture) => self.run_capture(capture, frame, out),
                Stmt::Break => Ok(Flow::Break),
                Stmt::Continue => Ok(Flow::Continue),
            };
            if !matches!(flow, Ok(Flow::Finished)) {
                return flow;
            }
        }
        Ok(Flow::Finished)
    }

    fn emit(&mut self, expression: &Expr, frame: &mut Frame, out: &mut Output) -> Result<()> {
        let value = match &expression.kind {
            // In text, dbt's conversions change nothing: '1.50' | as_number prints as it was written.
            ExprKind::Filter(filter) if !out.native && is_conversion(filter.name) => {
                self.evaluate(&filter.subject, frame)?
            }
            ExprKind::Filter(filter) if out.native => {
                let value = self.evaluate(expression, frame)?;
                check_converted(filter.name, &value)
                    .map_err(|error| frame.locate(error, expression.span))?;
                value
            }
            _ => self.evaluate(expression, frame)?,
        };
        if let Some(generator) = value.downcast::<Generator>() {
            // Printing cannot fail, so any mistake in working out its items is found first.
            generator.remaining(self).map_err(|error| frame.locate(error, expression.span))?;
        }
        let written = self.spend_on(&value).and_then(|()| {
            let map = self.source_maps.as_ref().and_then(|maps| maps.get(&value));
            out.write_value(value, expression.span, map)
        });
        written.map_err(|error| frame.locate(error, expression.span))
    }

    fn set(&mut self, target: &Target, expression: &Expr, frame: &mut Frame) -> Result<()> {
        let value = self.evaluate(expression, frame)?;
        self.assign(target, value, frame)
    }

    fn leave(&mut self, expression: &Expr, frame: &mut Frame) -> Result<Flow> {
        let value = self.evaluate(expression, frame)?;
        if frame.function.kind == FunctionKind::Macro {
            return Ok(Flow::Return(value));
        }
        Err(frame.locate(self.start_returning(value), expression.span))
    }

    fn choose_branch<'s>(
        &mut self,
        branches: &'s [(Expr, Vec<Stmt>)],
        frame: &Frame,
    ) -> Result<Option<&'s [Stmt]>> {
        for (condition, body) in branches {
            if self.evaluate(condition, frame)?.is_true() {
                return Ok(Some(body));
            }
        }
        Ok(None)
    }

    pub(super) fn run_scope(
        &mut self,
        scope: &Scope,
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        self.run_with(&[], scope, frame, out)
    }

    fn run_with(
        &mut self,
        assignments: &[(Target, Expr)],
        scope: &Scope,
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        frame.unset(&scope.slots);
        for (target, expression) in assignments {
            self.set(target, expression, frame)?;
        }
        self.run(&scope.body, frame, out)
    }

    fn run_capture(
        &mut self,
        capture: &Capture,
        frame: &mut Frame,
        out: &mut Output,
    ) -> Result<Flow> {
        let mut captured = self.inner_output();
        let flow = self.run_scope(&capture.scope, frame, &mut captured)?;
        if matches!(flow, Flow::Finished) {
            self.spend(1)?;
            let text = self.finish_output(captured, frame.function);
            frame.set(capture.slot, text);
            match &capture.target {
                Some(target) => self.set(target, &capture.result, frame)?,
                None => self.emit(&capture.result, frame, out)?,
            }
        }
        Ok(flow)
    }

    pub(super) fn assign(
        &mut self,
        target: &Target,
        value: Value,
        frame: &mut Frame,
    ) -> Result<()> {
        match target {
            Target::Slot(slot) => frame.set(*slot, value),
            Target::Unpack(targets, span) => self.unpack(targets, *span, &value, frame)?,
            Target::Attr(owner, name) => {
                let found = self.evaluate(owner, frame)?;
                let Some(namespace) = found.downcast::<Namespace>() else {
                    let error = found.is_not("a namespace to set an attribute on");
                    return Err(frame.locate(
                        error.hint("make one with `namespace()`, or change a dict with `update`"),
                        owner.span,
                    ));
                };
                namespace.attributes.insert(name.clone(), value);
            }
        }
        Ok(())
    }

    fn unpack(
        &mut self,
        targets: &[Target],
        span: Span,
        value: &Value,
        frame: &mut Frame,
    ) -> Result<()> {
        let items = value.items().map_err(|error| frame.locate(error, span))?;
        if items.len() != targets.len() {
            let message =
                format!("expected {} values to unpack, but got {}", targets.len(), items.len());
            return Err(frame.locate(Diagnostic::error(message), span));
        }
        targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item, frame))
    }
}

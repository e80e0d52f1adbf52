//! Evaluates expressions.

use std::sync::Arc;

use super::Interpreter;
use super::frame::Frame;
use super::loops::Loop;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::library::{self, Filter, Test, is_conversion};
use crate::jinja::python::operators::{self, Comparison, Operator};
use crate::jinja::python::{access, methods};
use crate::jinja::syntax::tree::{Applied, Argument, Expr, ExprKind, Passing, Span, Variable};
use crate::jinja::{Args, Dict, Value, limits};

/// An error in a call longer than this points at the callee alone.
const LONGEST_UNDERLINE: u32 = 80;

impl Interpreter {
    pub(super) fn evaluate(&mut self, expression: &Expr, frame: &Frame) -> Result<Value> {
        self.steps += 1;
        let result = match &expression.kind {
            ExprKind::Const(value) => return Ok(value.clone()),
            ExprKind::Variable(variable) => return Ok(self.variable(variable, frame)),
            ExprKind::List(items) => self.evaluate_all(items, frame).map(Value::from),
            ExprKind::Tuple(items) => self.evaluate_all(items, frame).map(Value::tuple),
            ExprKind::Dict(entries) => self.dict(entries, frame),
            ExprKind::Attr(owner, name) => self.attribute(owner, name, frame),
            ExprKind::Item(owner, key) => self.item(owner, key, frame),
            ExprKind::Slice(subject, bounds) => self.slice(subject, bounds, frame),
            ExprKind::Not(operand) => {
                self.evaluate(operand, frame).map(|value| (!value.is_true()).into())
            }
            ExprKind::Negate(operand) => {
                self.evaluate(operand, frame).and_then(|value| operators::negate(&value))
            }
            ExprKind::And(left, right) => self.and(left, right, frame),
            ExprKind::Or(left, right) => self.or(left, right, frame),
            ExprKind::Arithmetic(left, operator, right) => {
                self.arithmetic(left, *operator, right, frame)
            }
            ExprKind::Concat(parts) => self.concat(parts, frame),
            ExprKind::Compare(first, links) => self.compare(first, links, frame),
            ExprKind::Choose(parts) => self.choose(parts, frame),
            ExprKind::Call(callee, arguments) => {
                self.call_expression(callee, arguments, expression.span, frame)
            }
            ExprKind::Filter(filter) => self.filter(filter, frame),
            ExprKind::Test(test) => self.test(test, frame),
            ExprKind::Closure(function) => Ok(frame.closure(function)),
            ExprKind::Recurse(function, items) => {
                self.recurse(frame.closure(function), items, frame)
            }
            ExprKind::Fail(error) => Err(error.clone()),
        };
        result.map_err(|error| frame.locate(error, expression.span))
    }

    fn evaluate_all(&mut self, expressions: &[Expr], frame: &Frame) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            values.push(self.evaluate(expression, frame)?);
        }
        Ok(values)
    }

    fn variable(&self, variable: &Variable, frame: &Frame) -> Value {
        let global =
            || self.host.lookup(&variable.name).or_else(|| library::global(&variable.name));
        (variable.slots.iter().find_map(|slot| frame.get(*slot)))
            .or_else(|| variable.reaches_host.then(global).flatten())
            .unwrap_or_else(|| Value::Undefined(variable.name.clone()))
    }

    /// Evaluates something that is about to be looked into or called, which must be defined.
    fn owner(&mut self, expression: &Expr, frame: &Frame) -> Result<Value> {
        let value = self.evaluate(expression, frame)?;
        if value.is_undefined() && !self.lenient {
            return Err(self.not_defined(expression, &value, frame));
        }
        Ok(value)
    }

    #[cold]
    fn not_defined(&self, expression: &Expr, value: &Value, frame: &Frame) -> Diagnostic {
        let error = match (&expression.kind, expression.dotted_name()) {
            (ExprKind::Variable(variable), _) if variable.slots.is_empty() => {
                value.is_not("defined").suggest(&variable.name, self.host.names())
            }
            (ExprKind::Attr(..), Some(name)) => Value::undefined(&name).is_not("defined"),
            _ => value.is_not("defined"),
        };
        frame.locate(error, expression.span)
    }

    fn dict(&mut self, entries: &[(Expr, Expr)], frame: &Frame) -> Result<Value> {
        let dict = Dict::default();
        for (key, value) in entries {
            dict.try_insert(self.evaluate(key, frame)?, self.evaluate(value, frame)?)?;
        }
        Ok(dict.into())
    }

    fn attribute(&mut self, owner: &Expr, name: &Arc<str>, frame: &Frame) -> Result<Value> {
        Ok(match self.owner(owner, frame)? {
            // dbt's lenient undefined has a real attribute of this name.
            Value::Undefined(missing) if &**name == "name" => Value::Str(missing),
            owner
                if let Some(state) = owner.downcast::<Loop>()
                    && let Some(found) = state.attribute(self, name)? =>
            {
                found
            }
            owner => {
                access::attribute(&owner, name).unwrap_or_else(|| Value::Undefined(name.clone()))
            }
        })
    }

    fn item(&mut self, owner: &Expr, key: &Expr, frame: &Frame) -> Result<Value> {
        let owner = self.owner(owner, frame)?;
        let key = self.evaluate(key, frame)?;
        if matches!(owner, Value::Str(_)) {
            self.spend_on(&owner)?;
        }
        Ok(if owner.is_undefined() { owner } else { access::item_or_undefined(&owner, &key) })
    }

    fn slice(
        &mut self,
        subject: &Expr,
        [start, stop, step]: &[Expr; 3],
        frame: &Frame,
    ) -> Result<Value> {
        let subject = self.owner(subject, frame)?;
        let bounds = [
            self.evaluate(start, frame)?,
            self.evaluate(stop, frame)?,
            self.evaluate(step, frame)?,
        ];
        self.spend_on(&subject)?;
        if subject.is_undefined() { Ok(subject) } else { access::slice(&subject, &bounds) }
    }

    fn and(&mut self, left: &Expr, right: &Expr, frame: &Frame) -> Result<Value> {
        let left = self.evaluate(left, frame)?;
        if left.is_true() { self.evaluate(right, frame) } else { Ok(left) }
    }

    fn or(&mut self, left: &Expr, right: &Expr, frame: &Frame) -> Result<Value> {
        let left = self.evaluate(left, frame)?;
        if left.is_true() { Ok(left) } else { self.evaluate(right, frame) }
    }

    fn arithmetic(
        &mut self,
        left: &Expr,
        operator: Operator,
        right: &Expr,
        frame: &Frame,
    ) -> Result<Value> {
        let result = operators::operate(
            &self.evaluate(left, frame)?,
            operator,
            &self.evaluate(right, frame)?,
        )?;
        self.spend_on(&result)?;
        Ok(result)
    }

    fn concat(&mut self, parts: &[Expr], frame: &Frame) -> Result<Value> {
        let mut text = String::with_capacity(64);
        for part in parts {
            let part = match &part.kind {
                // As when it is printed, text that is converted stays as it was written.
                ExprKind::Filter(filter) if is_conversion(filter.name) => &filter.subject,
                _ => part,
            };
            self.evaluate(part, frame)?.write_str(&mut text);
            limits::check_text(text.len())?;
        }
        let result = text.into();
        self.spend_on(&result)?;
        Ok(result)
    }

    fn compare(
        &mut self,
        first: &Expr,
        links: &[(Comparison, Expr)],
        frame: &Frame,
    ) -> Result<Value> {
        let mut left = self.evaluate(first, frame)?;
        for (comparison, right) in links {
            let right = match &right.kind {
                // In `x == 'true' | as_bool` the filter is meant for the whole, and dbt compares texts.
                ExprKind::Filter(filter)
                    if is_conversion(filter.name)
                        && matches!(filter.subject.kind, ExprKind::Const(_)) =>
                {
                    &filter.subject
                }
                _ => right,
            };
            let right = self.evaluate(right, frame)?;
            if !matches!(right, Value::Dict(_)) {
                self.spend_on(&right)?;
            }
            if !comparison.holds(&left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn choose(&mut self, [condition, then, otherwise]: &[Expr; 3], frame: &Frame) -> Result<Value> {
        let chosen = if self.evaluate(condition, frame)?.is_true() { then } else { otherwise };
        self.evaluate(chosen, frame)
    }

    fn recurse(&mut self, body: Value, items: &Expr, frame: &Frame) -> Result<Value> {
        let args = Args::of([self.evaluate(items, frame)?, 0.into(), body.clone()]);
        self.mark_call(items.span);
        self.call(&body, args)
    }

    fn arguments(&mut self, arguments: &[Argument], frame: &Frame) -> Result<Args> {
        let mut args = Args::default();
        for Argument { passing, value: expression } in arguments {
            let value = self.evaluate(expression, frame)?;
            let locate = |error| frame.locate(error, expression.span);
            match passing {
                Passing::Position => args.positional.push(value),
                Passing::Name(name) => args.named.push((name.clone(), value)),
                Passing::Spread => args.positional.extend(self.items_of(&value).map_err(locate)?),
                Passing::SpreadNames => self.spread_names(&value, &mut args).map_err(locate)?,
            }
        }
        Ok(args)
    }

    fn spread_names(&mut self, mapping: &Value, args: &mut Args) -> Result<()> {
        if mapping.is_undefined() && self.lenient {
            return Ok(());
        }
        self.spend_on(mapping)?;
        let already_named = args.named.len();
        for (key, value) in mapping.entries().ok_or_else(|| mapping.is_not("a dict after `**`"))? {
            let (Value::Str(name) | Value::Markup(name)) = key else {
                return Err(key.is_not("a string as the name of an argument"));
            };
            if args.named[..already_named].iter().any(|(given, _)| *given == name) {
                bail!("the argument `{name}` is given twice");
            }
            args.named.push((name, value));
        }
        Ok(())
    }

    /// Makes `span` the answer of `place()`, once the arguments' own calls are over.
    fn mark_call(&mut self, span: Span) {
        if let Some(activation) = self.running.last_mut() {
            activation.call = Some(span);
        }
    }

    fn call_expression(
        &mut self,
        callee: &Expr,
        arguments: &[Argument],
        span: Span,
        frame: &Frame,
    ) -> Result<Value> {
        let (target, method) = match &callee.kind {
            ExprKind::Attr(owner, name) => {
                let receiver = self.owner(owner, frame)?;
                match methods::find(&receiver, name) {
                    Some(method) => (receiver, Some((method, name))),
                    None => match receiver.attr(name) {
                        Some(member) => (member, None),
                        None if self.lenient => (Value::Undefined(name.clone()), None),
                        None => {
                            return Err(
                                frame.locate(no_member(owner, &receiver, name), callee.span)
                            );
                        }
                    },
                }
            }
            _ => (self.owner(callee, frame)?, None),
        };
        let args = self.arguments(arguments, frame)?;
        self.mark_call(span);
        let result = match method {
            Some((method, name)) => method.call(self, &target, name, args),
            None => self.call(&target, args),
        };
        // The embedder's functions spend no steps, and may give much.
        result.and_then(|value| self.spend(1).map(|()| value)).map_err(|error| {
            frame.locate(
                error,
                if span.end > span.start + LONGEST_UNDERLINE { callee.span } else { span },
            )
        })
    }

    fn filter(&mut self, filter: &Applied<Filter>, frame: &Frame) -> Result<Value> {
        let subject = self.evaluate(&filter.subject, frame)?;
        let args = self.arguments(&filter.arguments, frame)?;
        self.apply_filter(filter.function, subject, args)
            .map_err(|error| frame.locate(error, filter.name_span))
    }

    pub(in crate::jinja) fn apply_filter(
        &mut self,
        filter: Filter,
        subject: Value,
        args: Args,
    ) -> Result<Value> {
        // Filters that go through a list account for it themselves, as many only look at its length.
        if subject.as_str().is_some() {
            self.spend_on(&subject)?;
        }
        let result = filter(self, subject, args)?;
        if result.as_str().is_some() {
            self.spend_on(&result)?;
        }
        Ok(result)
    }

    fn test(&mut self, test: &Applied<Test>, frame: &Frame) -> Result<Value> {
        let subject = self.evaluate(&test.subject, frame)?;
        let args = self.arguments(&test.arguments, frame)?;
        test.function
            .check(test.name, &subject, args)
            .map(Value::Bool)
            .map_err(|error| frame.locate(error, test.name_span))
    }
}

#[cold]
fn no_member(owner: &Expr, receiver: &Value, name: &str) -> Diagnostic {
    let error = Diagnostic::error(match (owner.dotted_name(), receiver) {
        (Some(owner), Value::Dict(_) | Value::Object(_)) => {
            format!("`{owner}.{name}` is not defined")
        }
        (Some(owner), _) => {
            format!("`{owner}` is {}, which has no method `{name}`", receiver.described())
        }
        (None, _) => format!("{} has no method `{name}`", receiver.described()),
    });
    let keys =
        if receiver.is_mapping() { receiver.items().unwrap_or_default() } else { Vec::new() };
    error.suggest(name, keys.iter().filter_map(Value::as_str))
}

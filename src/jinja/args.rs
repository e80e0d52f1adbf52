//! The arguments of a call, and Python's rules for matching them to parameters.

use std::sync::Arc;

use super::Value;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Vec<(Arc<str>, Value)>,
}

impl Args {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Args {
        Args { positional: positional.into_iter().collect(), named: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Args {
        self.named.push((name.into(), value.into()));
        self
    }

    /// Removes the argument that was given under this name.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.named.iter().position(|(given, _)| **given == *name)?;
        Some(self.named.remove(index).1)
    }

    /// Matches arguments to `names` by position or name. The first `required` must be given.
    pub fn bind<const N: usize>(
        self,
        function: &str,
        required: usize,
        names: [&str; N],
    ) -> Result<[Option<Value>; N]> {
        if self.positional.len() > N {
            return Err(too_many(function, N, self.positional.len()));
        }
        let mut positional = self.positional.into_iter();
        let mut bound: [Option<Value>; N] = std::array::from_fn(|_| positional.next());
        for (name, value) in self.named {
            let Some(index) = names.iter().position(|known| **known == *name) else {
                return Err(unknown(function, &name).suggest(&name, names));
            };
            if bound[index].replace(value).is_some() {
                return Err(repeated(function, &name));
            }
        }
        if let Some(index) = bound.iter().take(required).position(Option::is_none) {
            bail!("`{function}` needs the argument `{}`", names[index]);
        }
        Ok(bound)
    }

    /// As [`Args::bind`], when every argument is required.
    pub fn exactly<const N: usize>(self, function: &str, names: [&str; N]) -> Result<[Value; N]> {
        self.or_none(function, N, names)
    }

    /// As [`Args::bind`], when an argument that is not given means the same as `None`.
    pub fn or_none<const N: usize>(
        self,
        function: &str,
        required: usize,
        names: [&str; N],
    ) -> Result<[Value; N]> {
        Ok(self.bind(function, required, names)?.map(Option::unwrap_or_default))
    }

    /// The arguments of a function that takes any number, but none by name.
    pub fn unnamed(self, function: &str) -> Result<Vec<Value>> {
        match self.named.first() {
            Some((name, _)) => Err(unknown(function, name)),
            None => Ok(self.positional),
        }
    }
}

pub(super) fn too_many(function: &str, most: usize, given: usize) -> Diagnostic {
    let takes = match most {
        0 => "no arguments".to_owned(),
        1 => "at most 1 argument".to_owned(),
        _ => format!("at most {most} arguments"),
    };
    Diagnostic::error(format!("`{function}` takes {takes}, but was given {given}"))
}

pub(super) fn unknown(function: &str, name: &str) -> Diagnostic {
    Diagnostic::error(format!("`{function}` has no argument named `{name}`"))
}

pub(super) fn repeated(function: &str, name: &str) -> Diagnostic {
    Diagnostic::error(format!("`{function}` was given the argument `{name}` twice"))
}

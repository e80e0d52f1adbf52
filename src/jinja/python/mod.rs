//! Python's behaviour for its built-in types, as far as it reaches the SQL that templates write.

pub mod access;
mod arithmetic;
pub mod bytes;
pub mod class;
mod decimals;
pub mod dicts;
pub mod format;
pub mod iter;
pub mod json;
mod lists;
pub mod markup;
pub mod methods;
pub mod numbers;
pub mod operators;
pub mod set;
mod spec;
pub mod strings;
pub mod unicode;
pub mod view;
pub mod yaml;

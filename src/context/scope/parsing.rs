//! While a project is parsed `execute` is false, there is no database, and a template only declares
//! what it depends on and how it is configured.

use std::sync::{Arc, Mutex};

use super::{Phase, Scope};
use crate::context::Globals;
use crate::diagnostic::Place;
use crate::lock;
use crate::manifest::{Node, Ref, Setting};
use crate::project::{PackageId, Usage};

#[derive(Default)]
pub struct ParseScope {
    pub(in crate::context) declared: Mutex<Declarations>,
}

#[derive(Default)]
pub struct Declarations {
    pub refs: Vec<(Ref, Place)>,
    pub settings: Vec<Setting>,
    /// The ids of those that the template itself called.
    pub macros: Vec<Arc<str>>,
}

impl Scope {
    pub fn parsing(globals: &Arc<Globals>, package: PackageId, node: &Arc<Node>) -> Arc<Scope> {
        let base_context = globals.base_context(package, Usage::Parsing);
        Scope::new(globals, package, Some(node), base_context, Phase::Parse(ParseScope::default()))
    }

    /// For a naming macro, to which a variable that is not set is an error at once.
    pub fn naming(globals: &Arc<Globals>, package: PackageId) -> Arc<Scope> {
        let base_context = globals.base_context(package, Usage::Running);
        Scope::new(globals, package, None, base_context, Phase::Parse(ParseScope::default()))
    }

    /// What templates have declared since this was last asked. Once they run, that is nothing.
    pub fn take_declarations(&self) -> Declarations {
        match &self.phase {
            Phase::Parse(parsing) => std::mem::take(&mut lock(&parsing.declared)),
            Phase::Run(_) => Declarations::default(),
        }
    }
}

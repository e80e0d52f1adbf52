//! What could not be parsed. A reference to it is no second error: its own says all there is to say.

use crate::diagnostic::Diagnostic;
use crate::manifest::{Kind, Node, Ref};

/// A node that the project declares, and that an error has kept out of the manifest.
#[derive(Clone)]
pub struct Lost {
    pub kind: Kind,
    /// For a source's table, the source's. None where the error hides the name, so that it may be any.
    pub name: Option<String>,
}

impl Lost {
    pub fn named(kind: Kind, name: &str) -> Lost {
        Lost { kind, name: Some(name.to_owned()) }
    }

    pub fn any(kind: Kind) -> Lost {
        Lost { kind, name: None }
    }

    /// All that a properties file can give a name to. Models are among them, by their versions.
    pub fn with_a_properties_file() -> [Lost; 4] {
        [Kind::Model, Kind::Source, Kind::Metric, Kind::SemanticModel].map(Lost::any)
    }

    fn may_be(&self, wanted: &Ref) -> bool {
        let is_named = |name: &str| self.name.as_ref().is_none_or(|own| own == name);
        match wanted {
            Ref::Node { name, .. } => self.kind.is_refable() && is_named(name),
            Ref::Source { source, .. } => self.kind == Kind::Source && is_named(source),
            // A semantic model's measures may make metrics.
            Ref::Metric { .. } if self.kind == Kind::SemanticModel => true,
            Ref::Metric { name } => self.kind == Kind::Metric && is_named(name),
            Ref::SemanticModel { name } => self.kind == Kind::SemanticModel && is_named(name),
        }
    }
}

#[derive(Default)]
pub struct Losses(pub Vec<Lost>);

impl Losses {
    /// Whether `wanted` may name nothing only because of an error that is already reported.
    pub fn explain(&self, wanted: &Ref) -> bool {
        self.0.iter().any(|lost| lost.may_be(wanted))
    }
}

/// The error that came in place of a node.
pub struct Broken {
    pub error: Diagnostic,
    /// None for what nothing can refer to, such as a test.
    pub lost: Option<Lost>,
}

impl Broken {
    pub fn new(error: Diagnostic, lost: Lost) -> Broken {
        Broken { error, lost: Some(lost) }
    }
}

impl From<Diagnostic> for Broken {
    fn from(error: Diagnostic) -> Broken {
        Broken { error, lost: None }
    }
}

pub type ParsedNode = Result<Node, Broken>;

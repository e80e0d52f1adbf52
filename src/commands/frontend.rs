//! What a command needs of whoever started it, beyond the `Listener` that takes its messages.

use crate::event::{Event, Observer};
use crate::parse::Parsed;
use crate::project::Target;
use crate::run::Task;

pub enum Consent {
    Given,
    Refused,
    NobodyToAsk,
}

pub trait Frontend {
    /// May this protected target be written?
    fn ask_to_write(&self, target: &Target) -> Consent;
    /// No question follows, and from here on the command should be stopped by its token, so that
    /// it ends in good order. It may be said more than once.
    fn work_begins(&self);
    /// The project that a run is about to work on.
    fn announce(&self, parsed: &Parsed);
    /// Follows one run, and is dropped at its end.
    fn observer(&self, task: Task) -> Box<dyn Observer + '_>;
}

/// Shows nothing and consents to nothing.
pub struct Unattended;

impl Frontend for Unattended {
    fn ask_to_write(&self, _: &Target) -> Consent {
        Consent::NobodyToAsk
    }

    fn work_begins(&self) {}

    fn announce(&self, _: &Parsed) {}

    fn observer(&self, _: Task) -> Box<dyn Observer + '_> {
        Box::new(Unattended)
    }
}

impl Observer for Unattended {
    fn observe(&mut self, _: &Event) {}
}

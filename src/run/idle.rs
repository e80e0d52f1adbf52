//! Flags that no selected node responds to.

use super::{Request, Task};
use crate::diagnostic::Diagnostic;
use crate::graph::members;
use crate::manifest::{ConfigKey, Kind};

pub fn name_idle_flags(request: &Request) {
    let (globals, manifest) = (&request.parsed.globals, &request.parsed.manifest);
    let options = &globals.invocation.options;
    // A retry takes only a part of what its command did.
    if request.task != Task::Execute || options.as_of != globals.invocation.started {
        return;
    }
    let selected = || members(&request.selected).map(|id| &manifest[id]);
    let note = |message: &str| globals.invocation.listener.diagnostic(&Diagnostic::info(message));
    if options.event_time.is_some() && !selected().any(|node| node.is_microbatch()) {
        note(
            "--event-time-start and --event-time-end have no effect: no selected model is built in batches",
        );
    }
    if options.sample.is_some() {
        let inputs = request.dag.with_ancestors(&request.selected, usize::MAX);
        if !members(&inputs).any(|id| manifest[id].config.text(ConfigKey::EventTime).is_some()) {
            note("--sample has no effect: nothing that is read has an `event_time`");
        }
    }
    if options.store_failures && !selected().any(|node| node.kind == Kind::Test) {
        note("--store-failures has no effect: no data test is selected");
    }
}

//! The terminal's part in a command that is under way.

use std::io::{self, IsTerminal, Write};

use super::app::App;
use super::progress::{BOLD, Display};
use crate::commands::{Consent, Frontend};
use crate::counted;
use crate::event::Observer;
use crate::invocation::Listener;
use crate::manifest::Kind;
use crate::parse::Parsed;
use crate::project::Target;
use crate::run::Task;

const ANNOUNCED: [Kind; 6] =
    [Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Source, Kind::Test, Kind::UnitTest];

impl Frontend for App {
    fn ask_to_write(&self, target: &Target) -> Consent {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Consent::NobodyToAsk;
        }
        let name = &target.name;
        let place = self.loader.invocation.secrets.mask(target.path());
        write!(io::stderr(), "The target `{name}` is protected. Write to {place}? [y/N] ").ok();
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).ok();
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Consent::Given,
            _ => Consent::Refused,
        }
    }

    fn work_begins(&self) {
        self.signals.install();
    }

    fn announce(&self, parsed: &Parsed) {
        let mut found = Vec::new();
        for kind in ANNOUNCED {
            let count = parsed.manifest.nodes().iter().filter(|node| node.kind == kind).count();
            if count > 0 || kind == Kind::Model {
                found.push(counted(count, &kind.name().replace('_', " ")));
            }
        }
        let project = parsed.globals.root_name();
        let target = self.console.paint(BOLD, &parsed.globals.target.name);
        self.console.info(&format!("{project}, target {target}: {}", found.join(", ")));
    }

    fn observer(&self, task: Task) -> Box<dyn Observer + '_> {
        Box::new(Display::new(&self.console, task))
    }
}

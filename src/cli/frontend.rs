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

/// None without a terminal.
pub fn ask(question: &str) -> Option<String> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return None;
    }
    write!(io::stderr(), "{question} ").ok();
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).ok();
    Some(answer.trim().to_owned())
}

pub fn confirm(question: &str) -> Consent {
    match ask(&format!("{question} [y/N]")).map(|answer| answer.to_lowercase()).as_deref() {
        Some("y" | "yes") => Consent::Given,
        Some(_) => Consent::Refused,
        None => Consent::NobodyToAsk,
    }
}

impl Frontend for App {
    fn ask_to_write(&self, target: &Target) -> Consent {
        let name = &target.name;
        let place = self.loader.invocation.secrets.mask(target.path());
        confirm(&format!("The target `{name}` is protected. Write to {place}?"))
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

//! `clean`.

use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::clean::{self, Cleaning, KeptBecause};
use crate::invocation::Listener;

pub fn clean(app: &App) -> CommandResult {
    clean::clean(&app.loader, &|step| app.console.info(&worded(step)))?;
    Ok(Exit::Success)
}

fn worded(step: Cleaning) -> String {
    match step {
        Cleaning::Cleaned(name) => format!("Cleaned {name}"),
        Cleaning::Kept(path, why) => {
            let why = match why {
                KeptBecause::InLocalPackage => "belongs to a local package",
                KeptBecause::Database => "is a database",
                KeptBecause::ReadBySource => "a source reads",
                KeptBecause::PerhapsReadBySource => {
                    "a source may read; the project must parse for every target to tell"
                }
            };
            format!("Kept {}, which {why}", path.display())
        }
    }
}

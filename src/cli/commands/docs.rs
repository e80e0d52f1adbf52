//! `docs generate` and `docs serve`.

use std::process::{Command, Stdio};

use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::docs;
use crate::commands::serve::Site;
use crate::invocation::Listener;

pub fn generate(app: &App) -> CommandResult {
    let folder = docs::generate(app.job(), &app.flags.docs)?.shown;
    app.console.info(&format!(
        "Wrote {folder}/catalog.json and {folder}/index.html; open the page, or run `pintail docs serve`"
    ));
    Ok(Exit::Success)
}

pub fn serve(app: &App) -> CommandResult {
    let site = Site::find(&app.loader, app.flags.host.as_deref())?;
    let server = site.listen(app.flags.port.clone()?)?;
    let url = server.url();
    app.console.answer(&format!("Serving {url} until Ctrl-C"));
    app.console.flush();
    if app.flags.browser {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        Command::new(opener).arg(&url).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
    }
    server.serve();
    Ok(Exit::Success)
}

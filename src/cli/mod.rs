//! The command line: flags in, words out. `commands/execute.rs` tells the story of a run.

mod app;
mod args;
mod commands;
mod console;
mod flags;
mod progress;
mod resolve;
mod snippet;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::STACK_BYTES;
use crate::cancel::CancelToken;
use crate::diagnostic::Diagnostics;

/// dbt's exit codes.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    /// The command ran, and a node or a check failed.
    Failures = 1,
    /// The command could not run to its end.
    Error = 2,
}

impl Exit {
    fn failing_if(has_failed: bool) -> Exit {
        if has_failed { Exit::Failures } else { Exit::Success }
    }
}

type CommandResult = Result<Exit, Diagnostics>;

/// Runs the command that the process was started with, and gives its exit code.
pub fn main() -> i32 {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        eprintln!("error: pintail hit a fault of its own at {place}; please report it");
    }));
    let given = args::given(&args::grammar().get_matches());
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global().ok();
    let work =
        move || catch_unwind(AssertUnwindSafe(|| app::App::run(given))).unwrap_or(Exit::Error);
    let thread =
        std::thread::Builder::new().name("MainThread".into()).stack_size(STACK_BYTES).spawn(work);
    let exit = thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(Exit::Error);
    std::io::Write::flush(&mut std::io::stdout()).ok();
    exit as i32
}

/// From now on Ctrl-C and SIGTERM stop the queries and let the command end in good order.
/// A second signal ends it at once; DuckDB's log keeps the file sound even then.
fn end_gently_on_signals(cancel: &CancelToken) {
    let cancel = cancel.clone();
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| {
        // With SIGXFSZ caught, a file that cannot grow is an error that we can report.
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])
        else {
            return;
        };
        std::thread::spawn(move || {
            signals.forever().find(|signal| *signal != SIGXFSZ);
            let first = std::time::Instant::now();
            // Over and over: a query that was just starting would miss a single interrupt.
            // `timeout` and process groups deliver one signal twice, which is not a second wish.
            while !(signals.pending().any(|signal| signal != SIGXFSZ)
                && first.elapsed() > Duration::from_millis(200))
            {
                cancel.cancel();
                std::thread::sleep(Duration::from_millis(10));
            }
            std::process::exit(Exit::Error as i32);
        });
    });
}

//! Turns Ctrl-C and SIGTERM into the cancelling of a token.

use std::cell::Cell;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::Exit;
use crate::cancel::CancelToken;

/// `timeout` and process groups deliver one signal twice, which is not a second request to stop.
const ECHO: Duration = Duration::from_millis(200);

pub struct SignalHandler {
    pub cancel: CancelToken,
    is_installed: Cell<bool>,
}

impl SignalHandler {
    /// Until it is installed a signal ends the process at once, as it should at a prompt.
    pub fn new(cancel: CancelToken) -> SignalHandler {
        SignalHandler { cancel, is_installed: Cell::new(false) }
    }

    /// From now on a signal stops the queries and lets the command end in good order. A second one
    /// ends it at once; DuckDB's log keeps the file sound even then.
    pub fn install(&self) {
        if self.is_installed.replace(true) {
            return;
        }
        // With SIGXFSZ caught, a file that cannot grow is an error that we can report.
        let Ok(signals) = Signals::new([SIGINT, SIGTERM, SIGXFSZ]) else { return };
        let cancel = self.cancel.clone();
        std::thread::spawn(move || cancel_on_signal(signals, &cancel));
    }

    /// From now on Ctrl-C stops only the statement that is running, until the token is reset.
    pub fn install_for_prompt(&self) {
        let Ok(mut signals) = Signals::new([SIGINT, SIGXFSZ]) else { return };
        let cancel = self.cancel.clone();
        std::thread::spawn(move || {
            while signals.forever().any(|signal| signal == SIGINT) {
                cancel.cancel();
                while cancel.is_cancelled() {
                    cancel.interrupt();
                    std::thread::sleep(Duration::from_millis(10));
                }
                signals.pending().for_each(drop);
            }
        });
    }
}

fn cancel_on_signal(mut signals: Signals, cancel: &CancelToken) {
    signals.forever().find(|signal| *signal != SIGXFSZ);
    let first = Instant::now();
    loop {
        let is_repeated = signals.pending().any(|signal| signal != SIGXFSZ);
        if is_repeated && first.elapsed() > ECHO {
            std::process::exit(Exit::Error as i32);
        }
        // Over and over: a query that was just starting would miss a single interrupt.
        cancel.cancel();
        std::thread::sleep(Duration::from_millis(10));
    }
}

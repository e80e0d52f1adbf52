use std::process::ExitCode;

use mimalloc::MiMalloc;
use pintail::cancel::CancelToken;
use pintail::jinja::Metered;

#[global_allocator]
static ALLOCATOR: Metered<MiMalloc> = Metered(MiMalloc);

fn main() -> ExitCode {
    pintail::cli::main(std::env::args_os().collect(), CancelToken::default())
}

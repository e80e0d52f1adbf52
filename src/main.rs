use mimalloc::MiMalloc;
use pintail::jinja::Metered;

#[global_allocator]
static ALLOCATOR: Metered<MiMalloc> = Metered(MiMalloc);

fn main() {
    // Everything is written and closed by now, and DuckDB's exit handlers take milliseconds.
    signal_hook::low_level::exit(pintail::cli::main());
}

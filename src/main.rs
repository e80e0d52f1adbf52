#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // Everything is written and closed by now, and DuckDB's exit handlers take milliseconds.
    signal_hook::low_level::exit(pintail::cli::main());
}

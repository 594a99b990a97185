//! The `tidegate` executable. Its code is in this crate's library, so that the Python package can run it too.

use tidegate_cli::Program;

fn main() -> std::process::ExitCode {
    let own_file = std::env::current_exe().map_or_else(|_| "tidegate".into(), Into::into);
    tidegate_cli::main(std::env::args_os(), &Program(vec![own_file])).into()
}

//! The `tidegate` executable. Its code is in this crate's library, so that the Python package can run it too.

fn main() -> std::process::ExitCode {
    tidegate_cli::main(std::env::args_os()).into()
}

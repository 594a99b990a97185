//! The `tidegate` program. All of it is in the library, which the Python package carries too.

fn main() -> std::process::ExitCode {
    tidegate_cli::main(std::env::args_os()).into()
}

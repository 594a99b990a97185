//! How the user's shell finds programs and sets variables, and what its terminal needs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tidegate::embed::shell_word;

pub(crate) const PYTHON: &str = "python3";
/// The variable that names the folder for temporary files.
pub(crate) const TEMPORARY_VARIABLE: &str = "TMPDIR";

/// The paths that a program's name may stand for, best first.
pub(crate) fn candidates(program: &Path) -> Vec<PathBuf> {
    match std::env::var_os("PATH") {
        Some(path) if program.components().count() == 1 => {
            std::env::split_paths(&path).map(|folder| folder.join(program)).collect()
        }
        _ => vec![program.to_owned()],
    }
}

pub(crate) fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

/// The name by which a program is known on every system.
pub(crate) fn program_name(program: &Path) -> &str {
    program.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

pub(crate) fn is_same_variable(one: &OsStr, other: &str) -> bool {
    one == other
}

/// The command that sets a variable.
pub(crate) fn assignment(name: &str, value: &str) -> String {
    format!("export {name}={}", shell_word(value))
}

/// Has the terminal act on escape sequences, as every Unix terminal does.
pub(crate) fn enable_escape_sequences() {}

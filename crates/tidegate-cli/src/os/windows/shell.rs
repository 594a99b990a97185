//! How the user's shell finds programs and sets variables, and what its terminal needs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// `python3` is often only a link to the Microsoft Store.
pub(crate) const PYTHON: &str = "python";
/// The variable that names the folder for temporary files.
pub(crate) const TEMPORARY_VARIABLE: &str = "TMP";
/// What Windows can start without asking which program opens it, in the usual order of `PATHEXT`.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// The paths that a program's name may stand for, best first. As in `cmd`, the working directory comes before `PATH`.
pub(crate) fn candidates(program: &Path) -> Vec<PathBuf> {
    let mut folders = vec![PathBuf::new()];
    if program.components().count() == 1 {
        folders.retain(|_| std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_none());
        folders.extend(std::env::var_os("PATH").iter().flat_map(std::env::split_paths));
    }
    let listed = std::env::var("PATHEXT").unwrap_or_else(|_| EXTENSIONS.join(";")).to_lowercase();
    let extensions = || [""].into_iter().chain(listed.split(';').map(|it| it.trim_start_matches('.')));
    let files = folders.iter().filter_map(|folder| std::path::absolute(folder.join(program)).ok());
    files.flat_map(|file| extensions().map(move |extension| file.with_added_extension(extension))).collect()
}

pub(crate) fn is_executable(file: &Path) -> bool {
    file.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The name by which a program is known on every system. `py` and `pythonw` are ways to start Python.
pub(crate) fn program_name(program: &Path) -> &str {
    let name = if is_executable(program) { program.file_stem() } else { program.file_name() };
    let name = name.and_then(OsStr::to_str).unwrap_or_default();
    let is_python = ["py", "pyw", "python", "pythonw"].iter().any(|known| name.eq_ignore_ascii_case(known));
    if is_python { "python" } else { name }
}

pub(crate) fn is_same_variable(one: &OsStr, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

/// The command that sets a variable in PowerShell.
pub(crate) fn assignment(name: &str, value: &str) -> String {
    format!("$env:{name} = '{}'", value.replace('\'', "''"))
}

/// Has the terminal act on escape sequences. The classic console prints them unless it is asked.
pub(crate) fn enable_escape_sequences() {
    anstyle_query::windows::enable_ansi_colors();
}

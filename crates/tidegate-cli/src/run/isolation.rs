//! Notices an interpreter that is started in such a way that it cannot load a shim.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::os::shell::program_name;

/// Enough for a `#!` line, or for the two lines that pip writes when the path is too long for one.
const SCRIPT_HEAD_BYTES: u64 = 4_096;

#[derive(Clone, Copy)]
pub(super) enum Isolation {
    PythonFlag(char),
    /// Node would refuse to start, since it may not read the shim.
    NodePermissions,
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Isolation::PythonFlag(flag) => write!(f, "with -{flag}, Python loads nothing of Tidegate's"),
            Isolation::NodePermissions => {
                write!(f, "with its permission model, Node loads nothing of Tidegate's")
            }
        }
    }
}

/// Looks on the command line, and on the `#!` line of the program's `file`.
pub(super) fn find(program: &Path, file: &Path, arguments: &[OsString]) -> Option<Isolation> {
    if program_name(program) == "node"
        && arguments.iter().any(|word| word == "--permission" || word == "--experimental-permission")
    {
        return Some(Isolation::NodePermissions);
    }
    let words: Vec<String> = if is_python(program) {
        arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect()
    } else {
        interpreter_line(file)
            .ok()?
            .into_iter()
            .skip_while(|word| !is_python(Path::new(word)))
            .skip(1)
            .collect()
    };
    isolating_flag(&words).map(Isolation::PythonFlag)
}

/// Whether the name is like `python`, `python3` or `python3.12`, but not `python-config`.
fn is_python(program: &Path) -> bool {
    let version = program_name(program).strip_prefix("python");
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// The words of a script's `#!` line, or of the `exec` line that pip writes in its place. Empty for any other file.
fn interpreter_line(file: &Path) -> io::Result<Vec<String>> {
    let mut head = Vec::new();
    File::open(file)?.take(SCRIPT_HEAD_BYTES).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let mut lines = head.lines();
    let first = lines.next().and_then(|line| line.strip_prefix("#!"));
    let line =
        first.map(|first| lines.next().and_then(|line| line.strip_prefix("'''exec'")).unwrap_or(first));
    Ok(line.unwrap_or_default().split_whitespace().map(|word| word.replace(['"', '\''], "")).collect())
}

/// The first of Python's own flags that makes it skip `PYTHONPATH` or `sitecustomize`.
fn isolating_flag(arguments: &[String]) -> Option<char> {
    let mut arguments = arguments.iter();
    loop {
        let flags = arguments.next()?.strip_prefix('-').filter(|flags| !matches!(*flags, "" | "-"))?;
        let takes_next = match flags.find(['I', 'E', 'S', 'c', 'm', 'W', 'X', '-']).map(|at| &flags[at..]) {
            Some(rest) if rest.starts_with(['I', 'E', 'S']) => return rest.chars().next(),
            Some(rest) if rest.starts_with(['c', 'm']) => return None,
            rest => matches!(rest, Some("W" | "X" | "-check-hash-based-pycs")),
        };
        if takes_next {
            arguments.next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pythons_own_flags_count_as_isolating() {
        let flag = |line: &str| isolating_flag(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        let isolated = ["-I bot.py", "-uE bot.py", "-X dev -S bot.py", "-Wignore -I"];
        assert_eq!(isolated.map(flag), ['I', 'E', 'S', 'I'].map(Some));
        let open = ["bot.py -I", "-m bot -E", "-c -S", "-Wignore::ImportWarning bot.py", "- -I", "-u"];
        assert_eq!(open.map(flag), [None; 6]);
    }
}

//! `tidegate run`: runs a Python bot with Tidegate attached to every ccxt exchange in it.
//!
//! It puts a `sitecustomize.py` on `PYTHONPATH`, which Python imports at start-up and which hooks ccxt. It then
//! replaces this process with the bot. If Python would not import that file, it refuses to run the bot.

mod start_up;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Failure;
use crate::output::eprint_line;
use crate::settings::{Settings, variable};

/// Enough for a `#!` line, or for the two lines that pip writes when the path is too long for one.
const SCRIPT_HEAD_BYTES: u64 = 4_096;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Send unsigned reads through this gateway
    #[arg(long, value_name = "URL", env = "TIDEGATE_GATEWAY", hide_env_values = true, value_parser = parse_gateway)]
    gateway: Option<String>,

    /// Add a line of JSON to this file for each call [env: TIDEGATE_AUDIT]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,

    /// Run a command that is not Python, such as a shell script that starts the bot
    #[arg(long)]
    unchecked: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(crate) fn parse_gateway(text: &str) -> Result<String, &'static str> {
    let is_valid =
        text.parse::<http::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
    is_valid.then(|| text.to_owned()).ok_or("give a URL, such as http://127.0.0.1:8418")
}

pub(crate) fn run(args: Args, settings: &Settings) -> Result<(), Failure> {
    let (program, arguments) = (Path::new(&args.command[0]), &args.command[1..]);
    let cannot_run = |cause: io::Error| Failure::failed(format!("cannot run {}: {cause}", program.display()));
    match attach_problem(program, arguments).map_err(cannot_run)? {
        None => {}
        Some(problem) if args.unchecked => eprint_line(format!(
            "warning: Tidegate cannot attach: {problem}. Only the Python programs that it starts are protected."
        )),
        Some(problem) => {
            return Err(Failure::failed(format!(
                "Tidegate cannot attach, so nothing was run: {problem}. If it only starts the bot, add \
                 --unchecked. For a bot in another language, use `tidegate serve`."
            )));
        }
    }
    let mut command = Command::new(program);
    command.args(arguments);
    match start_up::install() {
        Ok(folder) => _ = command.env("PYTHONPATH", python_path(folder)?),
        Err(cause) => eprint_line(format!(
            "warning: Tidegate cannot attach: {cause}. The bot runs UNPROTECTED, with only its own limiter. \
             Set TMPDIR to a folder that can be written."
        )),
    }
    command.envs(args.gateway.map(|url| ("TIDEGATE_GATEWAY", url)));
    command.envs(shared_settings(settings, args.audit)?);
    Err(cannot_run(replace_this_process(&mut command)))
}

/// The environment variables that name the config, the store and the audit log. Each is checked now, and paths are made
/// absolute so that a bot which changes its folder finds the same ones.
fn shared_settings(
    settings: &Settings,
    audit: Option<PathBuf>,
) -> Result<Vec<(&'static str, OsString)>, Failure> {
    let absolute = |path: &Path| std::path::absolute(path).map_err(Failure::failed);
    let store = settings.locate_store(&settings.config()?)?;
    let named = || std::env::var_os("TIDEGATE_CONFIG").filter(|file| !file.is_empty()).map(PathBuf::from);
    let usual = || Some(PathBuf::from("tidegate.toml")).filter(|file| file.exists());
    let mut variables = vec![("TIDEGATE_STORE", store.secret_url().into())];
    if let Some(file) = settings.config.clone().or_else(named).or_else(usual) {
        variables.push(("TIDEGATE_CONFIG", absolute(&file)?.into()));
    }
    let audit = audit.or_else(|| variable("TIDEGATE_AUDIT").map(PathBuf::from));
    settings.config()?.open_audit_at(audit.clone())?;
    if let Some(file) = audit {
        variables.push(("TIDEGATE_AUDIT", absolute(&file)?.into()));
    }
    Ok(variables)
}

/// Why the command would not import the start-up file, or `None` if it would.
fn attach_problem(program: &Path, arguments: &[OsString]) -> io::Result<Option<String>> {
    let file = find(program)?;
    let words = if is_python(program) {
        arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect()
    } else {
        let mut words = interpreter_line(&file)?.into_iter();
        if !words.any(|word| is_python(Path::new(&word))) {
            return Ok(Some(format!("{} is not a Python program", program.display())));
        }
        words.collect::<Vec<_>>()
    };
    Ok(isolating_flag(&words).map(|flag| format!("with -{flag}, Python does not read the hook")))
}

/// Finds the program's file as a shell would, through `PATH` if it is a bare name.
fn find(program: &Path) -> io::Result<PathBuf> {
    let folders = match std::env::var_os("PATH") {
        Some(path) if program.components().count() == 1 => std::env::split_paths(&path).collect(),
        _ => vec![PathBuf::new()],
    };
    let found = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file());
    found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "there is no such program"))
}

/// Whether the name is like `python`, `python3` or `python3.12`, but not `python-config`.
fn is_python(program: &Path) -> bool {
    let version = program.file_name().and_then(OsStr::to_str).and_then(|name| name.strip_prefix("python"));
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

fn python_path(start_up: PathBuf) -> Result<OsString, Failure> {
    let users = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let folders = [start_up].into_iter().chain(users.iter().flat_map(std::env::split_paths));
    std::env::join_paths(folders).map_err(Failure::failed)
}

/// With `exec` there is no parent process, so signals and the exit status need no forwarding. It returns only on
/// failure.
#[cfg(unix)]
fn replace_this_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn replace_this_process(_: &mut Command) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "`tidegate run` needs Linux or macOS")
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

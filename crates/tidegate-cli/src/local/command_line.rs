//! Finds the bot in a command line, behind any interpreter or launcher, and a readable name for it.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::os::shell::program_name;
use crate::settings::variable;

/// Programs that run another, and their subcommands for that. A version may follow the name.
const LAUNCHERS: &[&str] = &[
    "python",
    "pypy",
    "node",
    "nodejs",
    "deno",
    "bun",
    "tsx",
    "npx",
    "ruby",
    "java",
    "sh",
    "bash",
    "zsh",
    "env",
    "nice",
    "nohup",
    "uv",
    "poetry",
    "pipenv",
    "run",
    "timeout",
    "time",
    "stdbuf",
    "exec",
    "conda",
    "mamba",
    "micromamba",
    "php",
    "perl",
];
/// Programs that run the project in the working directory, which then gives the bot its name.
const BUILD_TOOLS: &[&str] = &["npm", "pnpm", "yarn", "cargo", "go", "dotnet", "make", "mvn", "gradle"];
const SCRIPT_EXTENSIONS: &[&str] = &["py", "js", "mjs", "cjs", "ts", "mts", "rb", "jar", "sh", "php", "pl"];
const LONGEST_NAME: usize = 40;
/// The variables that tell bots with one command apart. None holds a key, so a bot keeps its name when that is replaced.
const CHOOSING_VARIABLES: [&str; 5] =
    ["FREQTRADE__BOT_NAME", "FREQTRADE__STRATEGY", "FREQTRADE__DB_URL", "CONFIG_FILE_NAME", "SCRIPT_CONFIG"];
const LARGEST_CONFIG: u64 = 1 << 20;

pub(super) struct Bot {
    pub(super) name: String,
    /// What tells this bot from another of the same name. It is the same however the bot is running.
    pub(super) identity: String,
}

pub(super) fn find_bot(words: &[String]) -> Bot {
    let at = position_of_bot(words);
    let (word, arguments) =
        words[at..].split_first().map_or(("", &[][..]), |(word, rest)| (word.as_str(), rest));
    let path = Path::new(word);
    let (program, script) = match (at > 0 && words[at - 1] == "-m", is_script(word)) {
        (true, _) => (word.rsplit('.').next().unwrap_or(word), None),
        (_, true) if path.file_stem().is_some_and(|stem| stem == "__main__") => {
            (file_name(path.parent().unwrap_or(path)), None)
        }
        (_, true) => {
            (path.file_stem().and_then(|stem| stem.to_str()).unwrap_or(word), fs::canonicalize(path).ok())
        }
        _ => (launcher(word).unwrap_or(program_name(path)), None),
    };
    // The folder may have been deleted, as by a deploy.
    let folder = std::env::current_dir().ok().or_else(|| variable("PWD").map(Into::into));
    let own_name = match program {
        "freqtrade" => freqtrade_name(arguments),
        _ => folder
            .as_deref()
            .filter(|_| BUILD_TOOLS.contains(&program))
            .map(|folder| file_name(folder).to_owned()),
    };
    let name = own_name.as_deref().into_iter().chain([program]).map(plain).find(|name| !name.is_empty());
    Bot {
        name: name.unwrap_or_else(|| "bot".to_owned()),
        identity: format!("{:?}", (folder, program, script, arguments, CHOOSING_VARIABLES.map(variable))),
    }
}

fn position_of_bot(words: &[String]) -> usize {
    let (mut last_launcher, mut flags_value) = (0, None);
    for (at, word) in words.iter().enumerate() {
        let previous = at.checked_sub(1).map_or("", |before| words[before].as_str());
        if launcher(word).is_some() {
            last_launcher = at;
        } else if matches!(word.as_str(), "-c" | "-e") {
            // The bot's code is on the command line.
            return last_launcher;
        } else if word.starts_with('-')
            || (at > 0 && word.contains('='))
            || (previous == "timeout" && !is_script(word))
        {
            continue;
        } else if previous == "-m"
            || !previous.starts_with('-')
            || is_script(word)
            || word.contains(std::path::is_separator)
        {
            return flags_value.filter(|_| !is_script(word) && previous != "-m").unwrap_or(at);
        } else {
            // This may be the flag's value, as in `-X dev`. If no script follows, it was the bot.
            flags_value = flags_value.or(Some(at));
        }
    }
    flags_value.unwrap_or(last_launcher)
}

fn launcher(word: &str) -> Option<&'static str> {
    let name = program_name(Path::new(word)).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    LAUNCHERS.iter().copied().find(|known| *known == name)
}

fn is_script(word: &str) -> bool {
    Path::new(word)
        .extension()
        .is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A name that is safe in a URL and as a file's name.
fn plain(name: &str) -> String {
    let parts =
        name.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c)).filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("-").trim_start_matches('.').chars().take(LONGEST_NAME).collect()
}

/// freqtrade's `bot_name`. Its variable beats its config files, and a later file beats an earlier one.
fn freqtrade_name(arguments: &[String]) -> Option<String> {
    #[derive(Deserialize)]
    struct Config {
        bot_name: Option<String>,
    }
    let values_of = |flags: &[&str]| -> Vec<&str> {
        let separate = arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        let pairs = separate.chain(arguments.iter().filter_map(|argument| argument.split_once('=')));
        pairs.filter(|(flag, _)| flags.contains(flag)).map(|(_, value)| value).collect()
    };
    let user_folder = values_of(&["--userdir", "--user-data-dir"]).pop().unwrap_or("user_data");
    let usual = format!("{user_folder}/config.json");
    let mut files = values_of(&["-c", "--config"]);
    if files.is_empty() {
        files.push(if Path::new(&usual).exists() { &usual } else { "config.json" });
    }
    let name_in = |file: &&str| {
        // Reading a pipe would take its contents from the bot.
        fs::metadata(file).ok().filter(|found| found.is_file() && found.len() <= LARGEST_CONFIG)?;
        json5::from_str::<Config>(fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}'))
            .ok()?
            .bot_name
    };
    variable("FREQTRADE__BOT_NAME").or_else(|| files.iter().rev().find_map(name_in))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bot(line: &str) -> Bot {
        find_bot(&line.split_terminator(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn the_bot_is_found_behind_its_launchers() {
        for line in [
            "./grid --config other.js",
            "python3.12 -u -X dev grid.py other.py",
            "python -u grid now",
            "/usr/bin/env A=1 uv run python -m bots.grid",
            "python /srv/grid/__main__.py",
            "node --max-old-space-size=512 dist/grid.mjs",
            "java -jar grid.jar",
            "sh grid.sh",
            "timeout 60 conda run -n trading python grid.py",
        ] {
            assert_eq!(bot(line).name, "grid", "{line}");
        }
        assert_eq!(bot("npm start").name, "tidegate-cli");
        let others = ["python3 -c print(1)", "env node -e 1", "node", "./мой", "./my&bot.py", ""];
        assert_eq!(others.map(|line| bot(line).name), ["python", "node", "node", "bot", "my-bot", "bot"]);
    }

    #[test]
    fn a_bot_is_the_same_however_it_is_launched_but_not_with_other_arguments() {
        let same =
            ["freqtrade trade", "python /venv/bin/freqtrade trade", "uv run python -m freqtrade trade"];
        assert!(same.iter().all(|line| bot(line).identity == bot(same[0]).identity));
        assert_ne!(bot("freqtrade trade -s Other").identity, bot(same[0]).identity);
    }
}

"""Reads the program's commands, flags, exit statuses and environment variables."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator

from harness import ROOT, TIMEOUT_SECONDS, binary

from .baseline import Fact

# The heading under which `-h` lists the flags that every command takes.
COMMON = "Settings"


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs the program without the user's own settings and store."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TIDEGATE_")}
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.run(
            [binary(), *map(str, arguments)],
            cwd=empty,
            env=env | {"XDG_STATE_HOME": empty, "HOME": empty},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )


def output(*arguments: object) -> str:
    ended = run(*arguments)
    ended.check_returncode()
    return ended.stdout


def named_in(pattern: str, *sources: str) -> set[str]:
    """Returns every match in the source files, for names that the running program does not list."""
    files = [file for source in sources for file in ROOT.glob(source)]
    return {name for file in files for name in re.findall(pattern, file.read_text())}


def facts() -> Iterator[Fact]:
    yield from _command()
    for case, arguments in {
        "success": "venues",
        "failure": "check absent.toml",
        "wrong call": "cost",
    }.items():
        yield Fact(f"exit status {run(*arguments.split()).returncode}: {case}")
    outcomes = run("guard", "resolve", "id", "--as", "zzzzzzzz").stderr.partition("the choices are ")[2]
    for outcome in outcomes.splitlines()[0].split(", "):
        yield Fact(f"tidegate guard resolve --as may be {outcome}", outcome)
    for name in named_in(r'"(TIDEGATE_[A-Z_]+)"', "crates/*/src/**/*.rs", "python/tidegate/**/*.py"):
        yield Fact(f"variable {name}", name)


def _command(*path: str) -> Iterator[Fact]:
    name, text = " ".join(["tidegate", *path]), output(*path, "-h")
    # The usage line lists the required arguments, so it changes if a flag becomes required.
    [usage] = re.findall(r"^Usage: (.*)", text, re.MULTILINE)
    yield Fact(usage.replace(" [OPTIONS]", ""), path[-1] if path else "")
    for heading, section in re.findall(r"^(\w+):\n((?: .*\n|\n(?= ))*)", text, re.MULTILINE):
        for entry in re.split(r"\n(?= {2}\S| {6}--)", section.rstrip()):
            head, _, words = entry.strip().replace("\n", "  ").partition("  ")
            if heading == "Commands":
                yield from _command(*path, head) if head != "help" else ()
            elif not path or (heading != COMMON and "--help" not in head):
                yield from _argument(name, head, " ".join(words.split()))


def _argument(command: str, head: str, words: str) -> Iterator[Fact]:
    for flag in head.split(", "):
        if flag.startswith("-"):
            yield Fact(f"{command} takes {flag.split()[0]}{'=' * (' ' in flag)}", flag.split()[0])
    for values in re.findall(r"\[possible values: (.*?)\]", words):
        yield from (Fact(f"{command} {head} may be {value}", value) for value in values.split(", "))

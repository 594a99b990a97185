"""The program's commands, flags, exit statuses and variables."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator

from harness import PATIENCE_SECONDS, ROOT, binary

# The heading under which `-h` lists the flags that every command takes.
COMMON = "Settings"


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    """The program, away from the user's settings and store."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TIDEGATE_")}
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.run(
            [binary(), *map(str, arguments)],
            cwd=empty,
            env=env | {"XDG_STATE_HOME": empty, "HOME": empty},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )


def output(*arguments: object) -> str:
    ended = run(*arguments)
    ended.check_returncode()
    return ended.stdout


def named_in(pattern: str, *sources: str) -> set[str]:
    """What only the source can list in full."""
    files = [file for source in sources for file in ROOT.glob(source)]
    return {name for file in files for name in re.findall(pattern, file.read_text())}


def lines() -> Iterator[str]:
    yield from _command()
    for case, arguments in {
        "success": "venues",
        "failure": "check absent.toml",
        "wrong call": "cost",
    }.items():
        yield f"exit status {run(*arguments.split()).returncode}: {case}"
    outcomes = run("guard", "resolve", "id", "--as", "zzzzzzzz").stderr.partition("the choices are ")[2]
    for outcome in outcomes.splitlines()[0].split(", "):
        yield f"tidegate guard resolve --as may be {outcome}"
    for name in named_in(r'"(TIDEGATE_[A-Z_]+)"', "crates/*/src/**/*.rs", "python/tidegate/*.py"):
        yield f"variable {name}"


def _command(*path: str) -> Iterator[str]:
    name, text = " ".join(["tidegate", *path]), output(*path, "-h")
    # The usage has what is required, so a flag that becomes required changes it.
    [usage] = re.findall(r"^Usage: (.*)", text, re.MULTILINE)
    yield usage.replace(" [OPTIONS]", "")
    for heading, section in re.findall(r"^(\w+):\n((?: .*\n|\n(?= ))*)", text, re.MULTILINE):
        for entry in re.split(r"\n(?= {2}\S| {6}--)", section.rstrip()):
            head, _, words = entry.strip().replace("\n", "  ").partition("  ")
            if heading == "Commands":
                yield from _command(*path, head) if head != "help" else ()
            elif not path or (heading != COMMON and "--help" not in head):
                yield from _argument(name, head, " ".join(words.split()))


def _argument(command: str, head: str, words: str) -> Iterator[str]:
    spellings = head.split(", ")
    yield from (f"{command} {spelling}" for spelling in spellings if spelling.startswith("-"))
    subject = f"{command} {spellings[-1].split()[0]}"
    # A default that is described in words is no value.
    for default in re.findall(r"\[default: (\S*\d\S*|\w+)\]", words):
        yield f"{subject} is by default {default}"
    for values in re.findall(r"\[possible values: (.*?)\]", words):
        yield from (f"{subject} may be {value}" for value in values.split(", "))

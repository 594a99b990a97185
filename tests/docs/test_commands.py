"""Shell blocks parse, the program takes the commands in them, and the files that they name are there."""

import re
import shlex
import subprocess
from collections.abc import Iterator

from harness import ROOT
from surfaces.program import run

from .pages import Block, each

# These need no network and no earlier command, and end at once.
HARMLESS = re.compile(r"(cost|setup|venues)\b.*|guard list.*|status( --json)?")
OWN_FILE = re.compile(r"(api|bench|crates|deploy|scripts|tests)/[\w./-]+")


def script(block: Block) -> str:
    return (
        "\n".join(re.findall(r"^\$ (.*)", block.code, re.MULTILINE))
        if block.fence == "console"
        else block.code
    )


def commands(block: Block) -> Iterator[list[str]]:
    """Each simple command, up to any redirection."""
    for line in script(block).replace("\\\n", " ").splitlines():
        words: list[str] = []
        for word in [*shlex.split(line, comments=True), ";"]:
            if word in {"|", "&&", "&", ";", ">"}:
                yield words
                words = []
            elif words or not re.match(r"\w+=", word):
                words.append(word)


def assert_taken(arguments: list[str]) -> None:
    if not HARMLESS.fullmatch(" ".join(arguments)):
        assert "run" not in arguments or "--" in arguments, "the command would be run"
        # The parser stops at a wrong argument before it gets as far as this one.
        at = arguments.index("--") if "--" in arguments else len(arguments)
        arguments = [*arguments[:at], "--help", *arguments[at:]]
    ended = run(*arguments)
    assert ended.returncode == 0, ended.stderr


@each("sh", "console")
def test_commands_are_sound(block: Block) -> None:
    assert script(block).strip()
    subprocess.run(["bash", "-n"], input=script(block), text=True, check=True)
    for words in commands(block):
        assert [word for word in words if OWN_FILE.fullmatch(word) and not (ROOT / word).exists()] == []
        match words:
            case ["tidegate", *arguments]:
                assert_taken(arguments)
            case ["cargo", "run", "-p", "tidegate", "--example", name, *_]:
                assert (ROOT / f"crates/tidegate/examples/{name}.rs").exists()

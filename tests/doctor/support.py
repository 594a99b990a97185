"""Runs `tidegate doctor`, and small bots for it to find."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from harness import TIMEOUT_SECONDS

# It makes one call through a limiter, and another for each line of input. It sends nothing.
BOT = """
import sys, tidegate
limiter = tidegate.Limiter("binance", upstream=sys.argv[1], bot=sys.argv[2])
while True:
    limiter.acquire("GET", "/api/v3/time").__enter__().not_sent()
    print("called", flush=True)
    if not sys.stdin.readline():
        break
"""


def tidegate(*arguments: str, before: Sequence[str] = (), **options: Any) -> subprocess.CompletedProcess[str]:
    command = [*before, str(harness.binary()), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=2 * TIMEOUT_SECONDS, **options)


def events(kind: str, *flags: str) -> list[dict[str, Any]]:
    listed = map(json.loads, tidegate("events", "--json", *flags).stdout.splitlines())
    return [event for event in listed if event["kind"] == kind]


def problems(*flags: str) -> dict[str, Any]:
    """The health summary of `tidegate status`, by kind."""
    return {
        found["kind"]: found for found in json.loads(tidegate("status", "--json", *flags).stdout)["problems"]
    }


@dataclass
class Report:
    output: str
    findings: list[dict[str, Any]]

    def of(self, check: str, status: str | None = None) -> list[dict[str, Any]]:
        return [it for it in self.findings if it["check"] == check and status in (None, it["status"])]

    def one(self, check: str, status: str) -> dict[str, Any]:
        assert len(self.of(check, status)) == 1, self.output
        return self.of(check, status)[0]


def doctor(*flags: str, **options: Any) -> Report:
    """Also checks what holds for every report: the exit status, and a cure for all that is wrong."""
    ended = tidegate("doctor", "--json", *flags, **options)
    assert ended.stdout, ended.stderr
    report = json.loads(ended.stdout)
    has_problem = any(finding["status"] == "problem" for finding in report["findings"])
    assert (ended.returncode, report["status"] == "problem") == (int(has_problem), has_problem)
    assert all(finding["cure"] for finding in report["findings"] if finding["status"] != "ok")
    return Report(ended.stdout + ended.stderr, report["findings"])


@contextlib.contextmanager
def bot(name: str, url: str, code: str = BOT, **variables: str) -> Iterator[subprocess.Popen[str]]:
    """A bot that has made its first call. It runs in the folder `name`, and logs to the file `log` there."""
    Path(name).mkdir(exist_ok=True)
    pipe, command = subprocess.PIPE, [sys.executable, "-c", code, url, name]
    with (
        Path(name, "log").open("w") as log,
        subprocess.Popen(
            command, cwd=name, env=os.environ | variables, stdin=pipe, stdout=pipe, stderr=log, text=True
        ) as running,
    ):
        assert running.stdout and running.stdout.readline() == "called\n", log_of(name)
        yield running


def run_once(name: str, url: str, code: str = BOT, **variables: str) -> str:
    """Runs a bot to its end, as cron does, and returns its log."""
    with bot(name, url, code, **variables):
        pass
    return log_of(name)


def log_of(name: str) -> str:
    return Path(name, "log").read_text()

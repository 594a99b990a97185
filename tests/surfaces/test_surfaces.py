"""The check of what is public can fail, and the frozen samples of settings still pass."""

from pathlib import Path

import pytest

import tidegate

from . import baseline, program, python, settings


@pytest.fixture
def promised(tmp_path: Path) -> Path:
    file = tmp_path / "python.txt"
    baseline.rewrite(file, set(python.lines()))
    assert baseline.check(file, set(python.lines())) == []
    return file


def test_a_name_that_is_gone_fails_even_after_an_update(
    promised: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delattr(tidegate.Guard, "close")
    for step in baseline.update, baseline.check:
        [complaint] = step(promised, set(python.lines()))
        assert complaint.endswith("breaks users. Bring them back:\n  - Guard.close()")


def test_a_new_required_argument_is_a_break(promised: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tidegate.Guard, "close", lambda self, *, how: None)
    [complaint] = baseline.update(promised, set(python.lines()))
    assert complaint.endswith("- Guard.close()")


def test_a_new_option_fails_until_it_is_promised(promised: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tidegate.Guard, "close", lambda self, *, how=None: None)
    [complaint] = baseline.check(promised, set(python.lines()))
    assert complaint.endswith("scripts/api --update:\n  + Guard.close(*, how=None)")
    assert baseline.update(promised, set(python.lines())) == []


@pytest.mark.parametrize("sample", settings.SAMPLES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_file_that_once_passed_still_does(sample: Path) -> None:
    assert "is fine" in program.output("check", sample)


def test_the_samples_use_every_key() -> None:
    assert settings.unused_keys() == set(), "add a sample; see crates/tidegate/tests/fixtures/README.md"


def test_the_hook_leaves_room_for_observing_later() -> None:
    """Were it passed on to the command, or passed over, it could never be given a meaning."""
    assert program.run("run", "--observe", "python").returncode == 2

"""Tests that the API check notices a break, and that the frozen samples of settings still pass."""

from pathlib import Path

import pytest

import tidegate

from . import baseline, program, python, settings


@pytest.fixture
def promised(tmp_path: Path) -> Path:
    file = tmp_path / "python.txt"
    file.touch()
    baseline.update(file, python.facts())
    assert baseline.broken(file, python.facts()) == []
    return file


def test_a_method_that_is_gone_fails_even_after_an_update(
    promised: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delattr(tidegate.Guard, "close")
    baseline.update(promised, python.facts())
    assert baseline.broken(promised, python.facts()) == ["Guard.close()"]


def test_a_new_required_argument_is_a_break(promised: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tidegate.Guard, "close", lambda self, *, how: None)
    assert baseline.broken(promised, python.facts()) == ["Guard.close()"]


def test_a_renamed_keyword_is_a_break(promised: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tidegate.Orders, "cancel", lambda self, operation, *, wait=None: None)
    assert baseline.broken(promised, python.facts()) == ["Orders.cancel takes timeout="]


def test_a_string_that_is_gone_is_a_break(promised: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(tidegate.Error.__init__.__annotations__, "kind", "Literal['budget']")
    broken = baseline.broken(promised, python.facts())
    assert "Error.kind may be banned" in broken and "Error.kind may be budget" not in broken


def test_a_new_keyword_is_promised_only_if_the_docs_show_it(
    promised: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    before = baseline.read(promised)
    monkeypatch.setattr(tidegate.Guard, "close", lambda self, *, timeout=None, undocumented=None: None)
    assert baseline.broken(promised, python.facts()) == []
    baseline.update(promised, python.facts())
    assert baseline.read(promised) - before == {"Guard.close takes timeout="}


@pytest.mark.parametrize("sample", settings.SAMPLES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_file_that_once_passed_still_does(sample: Path) -> None:
    assert "is fine" in program.output("check", sample)


def test_the_samples_use_every_key() -> None:
    assert settings.unused_keys() == set(), "add a sample; see crates/tidegate/tests/fixtures/README.md"

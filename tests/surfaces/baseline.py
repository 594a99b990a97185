"""A file of promises, and what a build has done to them. Each function gives its complaints."""

from pathlib import Path


def check(file: Path, present: set[str]) -> list[str]:
    promised = _read(file)
    findings = [
        (promised - present, "-", "these are gone or have changed, which breaks users. Bring them back"),
        (
            present - promised,
            "+",
            "these are new. To make them public for good, run scripts/api --update",
        ),
    ]
    return [
        "\n".join([f"api/{file.name}: {advice}:", *(f"  {sign} {line}" for line in sorted(lines))])
        for lines, sign, advice in findings
        if lines
    ]


def update(file: Path, present: set[str]) -> list[str]:
    """A line that is gone stays, so that no update hides a break."""
    rewrite(file, _read(file) | present)
    return check(file, present)


def rewrite(file: Path, present: set[str]) -> list[str]:
    file.write_text("".join(f"{line}\n" for line in sorted(present)))
    return []


def _read(file: Path) -> set[str]:
    return set(file.read_text().splitlines()) if file.exists() else set()

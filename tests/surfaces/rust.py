"""Reads the `tidegate` crate's public items from the HTML reference that rustdoc writes for it.

Unlike rustdoc's JSON, the HTML includes the types that the crate re-exports from `tidegate-core`.
"""

import html
import os
import re
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT

from .baseline import Fact

DOCTESTS = ["test", "--doc", "--quiet", "--locked", "--workspace", "--features", "tidegate-py/as-tested"]
# The types and traits of other crates that a signature may show. Each is from a crate that is past 1.0, or
# appears only in a feature that is named for its crate's version.
THIRD_PARTY = {"Body", "Bytes", "Deserialize", "HeaderMap", "Request", "Response", "Serialize"}
THIRD_PARTY |= {"Layer", "Middleware", "Service"}
# Users do not name these traits, so they are not promised.
INCIDENTAL = re.compile(r"impl.*? (!\w+|Drop|Freeze|Structural\w+|\w*Unpin|\w*UnwindSafe) for .*")
FIELD = re.compile(r'id="(?:structfield|variant(\.\w+)\.field)\.\w+".*?<code>(.*?)</code>', re.DOTALL)
HEADER = re.compile(r'<section id="[^"]*" class="([^"]*)">.*?"code-header">(.*?)</h[34]>', re.DOTALL)


def facts() -> Iterator[Fact]:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"RUSTDOC": str(Path(__file__).with_name("rustdoc-wrapper")), "REFERENCE": folder}
        subprocess.run([os.environ.get("CARGO", "cargo"), *DOCTESTS], cwd=ROOT, env=env, check=True)
        reference = Path(folder, "tidegate")
        for link, name in re.findall(r'<li><a href="([^"#]+)">(.*?)<', (reference / "all.html").read_text()):
            # `Decimal` is rust_decimal's, so its methods are that crate's promise.
            lines = ["Decimal"] if name == "Decimal" else _item(name, (reference / link).read_text())
            yield from map(Fact, lines)
    features = tomllib.loads((ROOT / "crates/tidegate/Cargo.toml").read_text())["features"]
    yield from (Fact(f"feature {name}") for name in features if name != "default")
    yield from (Fact(f"feature {name} is on by default") for name in features["default"])


def _item(name: str, page: str) -> Iterator[str]:
    page = page.partition('<pre class="rust item-decl">')[2]
    page = re.split(r'<h2 id="(?:blanket-implementations|implementors)"', page)[0]
    declaration = _text(page.partition("</pre>")[0])
    head = declaration.partition(" {")[0]
    if head.startswith("trait"):
        # A new required method would break every implementation, so they are all in one fact.
        required = sorted(re.findall(r'id="tymethod\.(\w+)"', page))
        yield f"{name}: {head} needs {', '.join(required)}"
    elif head.startswith("#[non_exhaustive]") or "/* private fields */" in declaration:
        yield f"{name}: {head.removeprefix('#[non_exhaustive]').partition('(')[0]} {{ .. }}"
        yield from (f"{name}{variant} has {_code(name, field)}" for variant, field in FIELD.findall(page))
    else:
        # Users can build or match all of a closed type, so any change to its declaration breaks them.
        yield f"{name}: {declaration}"

    for kind, header in HEADER.findall(page):
        if kind == "variant":
            variant = _text(header).removeprefix("#[non_exhaustive]").partition(" = ")[0]
            yield f"{name} may be {variant}"
        elif kind == "impl" and (INCIDENTAL.fullmatch(_text(header)) or _unreliable(header)):
            continue
        elif "trait-impl" not in kind:
            code = _code(name, header)
            if unconditional := re.fullmatch(r"impl(?:<[^:]*?>)? (\S+) for \w+(?:<[^:]*>)?", code):
                yield f"{name} implements {unconditional[1]}"
            elif kind != "impl" or ":" in code or " for " in code:
                yield f"{name}: {code}"


def _text(markup: str) -> str:
    markup = re.sub(r'<summary.*?</summary>|<div class="where">', " ", markup)
    text = " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())
    return re.sub(r"(?<=\() |,? (?=\))|,(?= })|,$|\bpub ", "", text)


def _unreliable(markup: str) -> set[str]:
    """Returns the types in some HTML that are neither exported, nor standard, nor in `THIRD_PARTY`."""
    # rustdoc links every exported or standard type. Names of up to three letters are type parameters.
    unlinked = html.unescape(re.sub(r"<a .*?</a>|<[^>]*>", "", markup))
    return set(re.findall(r"(?<!::)\b[A-Z]\w{3,}\b(?! =)", unlinked)) - THIRD_PARTY - {"Self"}


def _code(name: str, markup: str) -> str:
    """Returns the code in some HTML, without what a caller cannot depend on, such as parameter names."""
    if types := _unreliable(markup):
        raise SystemExit(f"{name} shows {types}, which users cannot rely on; hide `{_text(markup)}`")
    code = re.sub(r"\bSelf\b(?!::)", name.rpartition("::")[2], _text(markup))
    return re.sub(r"(\(|, )[a-z_]\w*: ", r"\1", code) if "fn " in code else code

"""The Python package's names, signatures and named values."""

import __future__

import dataclasses
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tidegate
from tidegate import _types

# Only the package makes these, so their constructors are no promise.
RESULTS = re.compile(
    r"Acquisition|Attempt|CallCounts|Decision|FeedEvent|Monitor|Notice|Order|Outcome|Permit|.*Snapshot"
)
PROTOCOLS = re.compile(r"__(a?enter|a?exit|a?iter|await)__")


def lines() -> Iterator[str]:
    yield f"__version__ is a {type(tidegate.__version__).__name__}"
    stubs = _stubs()
    for name in tidegate.__all__:
        thing = getattr(tidegate, name)
        yield from _class(name, thing, stubs.get(name)) if isinstance(thing, type) else _function(name, thing)
    for name, alias in vars(_types).items():
        yield from _values(name, alias)


def _stubs() -> dict[str, Any]:
    """The native module's stub, which has the annotations that the module lacks."""
    source = Path(tidegate.__file__).with_name("_native.pyi").read_text()
    names: dict[str, Any] = {"__name__": "stub", "__package__": "tidegate"}
    with mock.patch.dict(sys.modules, typing_extensions=typing):
        exec(compile(source, "_native.pyi", "exec", __future__.annotations.compiler_flag), names)
    return names


def _class(name: str, kind: type, stub: type | None) -> Iterator[str]:
    yield f"class {name}"
    bases = [base.__name__ for base in kind.__mro__[1:] if base not in (object, BaseException)]
    yield from (f"class {name} is a {base}" for base in bases if not base.startswith("_"))
    if not RESULTS.fullmatch(name):
        yield from _function(name, kind)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        yield f"{name}.{field.name}"
        yield from _values(f"{name}.{field.name}", field.type)
    # An error has its attributes only once it is made, and its docstring lists them.
    if issubclass(kind, Exception):
        attributes = inspect.cleandoc(kind.__doc__ or "").partition("Attributes:")[2]
        yield from (
            f"{name}.{attribute}" for attribute in re.findall(r"^    (\w+):", attributes, re.MULTILINE)
        )
    for member in set(dir(kind)) - set(dir(Exception)):
        if PROTOCOLS.fullmatch(member):
            yield f"{name}.{member}"
        elif not member.startswith("_"):
            value, path = getattr(kind, member), f"{name}.{member}"
            yield from _function(path, value, getattr(stub, member, None)) if callable(value) else [path]


def _function(name: str, function: Callable[..., Any], stub: Any = None) -> Iterator[str]:
    """What every call must fit is one line. Each optional keyword has its own, so that one can be added."""
    shown = []
    for parameter in inspect.signature(function).parameters.values():
        is_optional = parameter.default is not parameter.empty
        text = f"{parameter.name}={parameter.default!r}" if is_optional else parameter.name
        if parameter.kind is parameter.VAR_KEYWORD:
            annotation = parameter if inspect.isfunction(function) else inspect.signature(stub)
            [keywords] = re.findall(r"Unpack\[(\w+)\]", str(annotation))
            yield from (f"{name}(*, {keyword}=)" for keyword in getattr(_types, keywords).__annotations__)
        elif parameter.kind is parameter.KEYWORD_ONLY and is_optional:
            yield f"{name}(*, {text})"
        elif parameter.name != "self":
            marks = {parameter.KEYWORD_ONLY: "*, {}", parameter.POSITIONAL_ONLY: "{}, /"}
            shown.append(marks.get(parameter.kind, "{}").format(text))
    yield f"{name}({', '.join(shown)}){' is async' * inspect.iscoroutinefunction(function)}"


def _values(subject: str, annotation: object) -> Iterator[str]:
    """The strings of a `Literal`, whether it has been evaluated or not."""
    if not isinstance(annotation, type | types.ModuleType | dict):
        for values in re.findall(r"Literal\[(.*?)\]", str(annotation)):
            yield from (f"{subject} may be {value}" for value in re.findall(r"\w+", values))

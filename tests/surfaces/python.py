"""Reads the installed Python package's public names, signatures and `Literal` strings.

Everything is found through `tidegate.__all__`, so the package's private modules can move freely.
"""

import __future__

import dataclasses
import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tidegate

from .baseline import Fact

# Only the package creates these, so their constructors are not promised.
RESULTS = re.compile(
    r"Acquisition|Attempt|CallCounts|Decision|FeedEvent|Monitor|Notice|Order|Outcome|Permit|Problem|.*Snapshot"
)
PROTOCOLS = re.compile(r"__(a?enter|a?exit|a?iter|await)__")


def facts() -> Iterator[Fact]:
    for name in tidegate.__all__:
        item = getattr(tidegate, name)
        yield Fact(f"tidegate has {name}", name)
        yield from _class(name, item) if isinstance(item, type) else _function(name, item)


@functools.cache
def _stubs() -> dict[str, Any]:
    """Runs the native module's stub file, which has the annotations that the module itself lacks."""
    package = Path(tidegate.__file__).parent
    [file] = package.rglob("*.pyi")
    names: dict[str, Any] = {
        "__name__": "stub",
        "__package__": ".".join(file.relative_to(package.parent).parent.parts),
    }
    with mock.patch.dict(sys.modules, typing_extensions=typing):
        exec(compile(file.read_text(), file.name, "exec", __future__.annotations.compiler_flag), names)
    return names


@functools.cache
def _definition(name: str) -> Any:
    """Finds a type alias or a `TypedDict` by name, in whichever module of the package has it."""
    modules = [vars(module) for path, module in sys.modules.items() if path.startswith("tidegate.")]
    return next((names[name] for names in [*modules, _stubs()] if name in names), None)


def _class(name: str, cls: type) -> Iterator[Fact]:
    attributes = (
        {field.name: field.type for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}
    )
    if issubclass(cls, Exception):
        yield Fact(f"{name} extends {cls.__mro__[1].__name__}", name)
        # An error gets its attributes when it is created, so they are read from its docstring.
        listed = inspect.cleandoc(cls.__doc__ or "").partition("Attributes:")[2]
        for attribute in re.findall(r"^    (\w+):", listed, re.MULTILINE):
            attributes[attribute] = cls.__init__.__annotations__.get(attribute)
    elif not RESULTS.fullmatch(name):
        yield from _function(name, cls)

    for member in set(dir(cls)) - set(dir(Exception)) - attributes.keys():
        value = getattr(cls, member, None)
        is_native = not (inspect.isfunction(value) or isinstance(value, property))
        annotated = getattr(_stubs().get(name), member, value) if is_native else value
        if PROTOCOLS.fullmatch(member):
            yield Fact(f"{name} has {member}")
        elif member.startswith("_"):
            continue
        elif callable(value):
            yield from _function(f"{name}.{member}", value, annotated)
        else:
            attributes[member] = (
                annotated.fget.__annotations__.get("return") if isinstance(annotated, property) else None
            )
    for attribute, annotation in attributes.items():
        yield Fact(f"{name} has {attribute}", attribute)
        yield from _literals(f"{name}.{attribute}", annotation)


def _function(path: str, function: Callable[..., Any], annotated: Any = None) -> Iterator[Fact]:
    """Gives each optional keyword a fact of its own, so that adding one does not change the signature."""
    signature, keywords = [], {}
    for parameter in inspect.signature(function).parameters.values():
        is_optional = parameter.default is not parameter.empty
        if parameter.kind is parameter.VAR_KEYWORD:
            [typed_dict] = re.findall(r"Unpack\[(\w+)\]", str(inspect.signature(annotated or function)))
            keywords |= _definition(typed_dict).__annotations__
        elif parameter.kind is parameter.KEYWORD_ONLY and is_optional:
            keywords[parameter.name] = parameter.annotation
        elif parameter.name != "self":
            marks = {parameter.KEYWORD_ONLY: "*, {}", parameter.POSITIONAL_ONLY: "{}, /"}
            signature.append(marks.get(parameter.kind, "{}").format(parameter.name + "=" * is_optional))
    suffix = " is async" * inspect.iscoroutinefunction(function)
    call = Fact(f"{path}({', '.join(signature)}){suffix}", path.rpartition(".")[2])
    yield call
    for keyword, annotation in keywords.items():
        yield Fact(f"{path} takes {keyword}=", keyword if call.is_documented() else call.name)
        yield from _literals(f"{keyword}=", annotation)


def _literals(subject: str, annotation: object) -> Iterator[Fact]:
    """Yields the strings of each `Literal` in an annotation, which may be text or may name an alias."""
    aliases = [_definition(word) for word in re.findall(r"\w+", str(annotation))]
    literals = [alias for alias in aliases if typing.get_origin(alias) is typing.Literal]
    for values in re.findall(r"Literal\[(.*?)\]", f"{annotation} {literals}"):
        yield from (Fact(f"{subject} may be {value}", value) for value in re.findall(r"\w+", values))

"""What the `tidegate` crate shows its users, the types that it takes from `tidegate-core` included."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from harness import ROOT

from .rust_syntax import Json, Syntax, listed, variant
from .rustdoc import describe

STANDARD = {"alloc", "core", "std"}
# The first are past 1.0. The rest appear only in a feature that is named for their version.
DELIBERATE = {"bytes", "http", "http_body", "rust_decimal", "serde"}
DELIBERATE |= {"reqwest_middleware", "tower_layer", "tower_service"}
# Users do not name these, and they are no promise.
INCIDENTAL = {
    "Drop",
    "Freeze",
    "StructuralPartialEq",
    "RefUnwindSafe",
    "TrivialClone",
    "UnsafeUnpin",
    "UnwindSafe",
}


@dataclass(frozen=True)
class Export:
    path: str
    features: tuple[str, ...]
    crate: Json
    item: Json


def lines() -> Iterator[str]:
    library, core = describe("tidegate", "tidegate-core")
    exports = dict(_exports(library, core, _item(library, library["root"]), "", ()))
    for home, export in exports.items():
        needs = listed("  (with ", export.features, ")")
        described = (
            _describe(export, _syntax(export, exports)) if export.item else [f"use {home[0]}::{home[-1]}"]
        )
        yield from (f"{export.path}: {line}{needs}" for line in described)
    features = tomllib.loads((ROOT / "crates/tidegate/Cargo.toml").read_text())["features"]
    yield from (f"feature {name}" for name in features)
    yield from (f"feature {name} is on by default" for name in features["default"])


def _item(crate: Json, id_: int) -> Json:
    return dict(crate["index"][str(id_)])


def _home(crate: Json, id_: int) -> tuple[str, ...]:
    """Where an item is defined, which names it in both crates."""
    return tuple(crate["paths"][str(id_)]["path"])


def _features(item: Json) -> tuple[str, ...]:
    names = re.findall(r'name: "feature", value: Some\("([\w-]+)"\)', str(item["attrs"]))
    return (" or ".join(names),) if names else ()


def _exports(
    library: Json, core: Json, module: Json, prefix: str, features: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Export]]:
    in_core = {_home(core, id_): item for id_, item in core["index"].items() if id_ in core["paths"]}
    for id_ in module["inner"]["module"]["items"]:
        item = _item(library, id_)
        kind, inner = variant(item["inner"])
        name, target = (inner["name"], inner["id"]) if kind == "use" else (item["name"], id_)
        needs, home = _features(item) or features, _home(library, target)
        if kind == "module":
            yield from _exports(library, core, item, f"{prefix}{name}::", needs)
        elif home[0] == "tidegate":
            yield home, Export(prefix + name, needs, library, _item(library, target))
        else:
            yield (
                home,
                Export(prefix + name, needs, core, in_core[home] if home[0] == "tidegate_core" else {}),
            )


def _syntax(export: Export, exports: dict[tuple[str, ...], Export]) -> Syntax:
    def name_of(id_: int) -> str:
        home = _home(export.crate, id_)
        origin = home[0].replace("serde_core", "serde")
        if home in exports:
            return exports[home].path
        if origin in STANDARD:
            return "std::error::Error" if home[-2:] == ("error", "Error") else home[-1]
        if origin in DELIBERATE:
            return f"{origin}::{home[-1]}"
        raise SystemExit(f"{export.path} shows {'::'.join(home)}, which users cannot rely on; hide that item")

    return Syntax(name_of)


def _describe(export: Export, syntax: Syntax) -> Iterator[str]:
    crate, item = export.crate, export.item
    kind, inner = variant(item["inner"])
    if kind == "function":
        yield _member(item, syntax)
        return
    head = kind + syntax.parameters(inner["generics"]) + syntax.conditions(inner["generics"])
    if kind == "struct":
        yield from _shape(head, crate, item, syntax)
    elif kind == "enum":
        variants = [_item(crate, id_) for id_ in inner["variants"]]
        # To a closed enum nothing can be added, so its variants are part of its own line.
        yield f"{head} {{ {'..' if _is_open(item) else ', '.join(one['name'] for one in variants)} }}"
        for one in variants:
            yield from _shape(f"variant {one['name']}", crate, one, syntax)
    elif kind == "trait":
        members = [_item(crate, id_) for id_ in inner["items"]]
        required = sorted(one["name"] for one in members if not variant(one["inner"])[1].get("has_body"))
        yield f"{head}: {syntax.bounds(inner['bounds'])} needs {', '.join(required)}"
        yield from (_member(one, syntax) for one in members)
    else:
        raise NotImplementedError(kind)
    for id_ in inner.get("impls", []):
        yield from _implementation(crate, _item(crate, id_)["inner"]["impl"], syntax)


def _is_open(item: Json) -> bool:
    return "non_exhaustive" in item["attrs"]


def _shape(head: str, crate: Json, item: Json, syntax: Syntax) -> Iterator[str]:
    """A struct or a variant. The fields of one that users can build are part of its own line."""
    _, details = variant(variant(item["inner"])[1]["kind"])
    ids = details["fields"] if isinstance(details, dict) else details or []
    shown = [_item(crate, id_) for id_ in ids if id_ is not None]
    fields = [f"{one['name']}: {syntax.type(one['inner']['struct_field'])}" for one in shown]
    if _is_open(item) or None in ids or (isinstance(details, dict) and details["has_stripped_fields"]):
        yield f"{head} {{ .. }}"
        yield from (f"{head} has {field}" for field in fields)
    else:
        yield head + listed(" { ", fields, " }")


def _implementation(crate: Json, block: Json, syntax: Syntax) -> Iterator[str]:
    trait, generics = block["trait"], block["generics"]
    if (
        block["blanket_impl"]
        or block["is_negative"]
        or (trait and _home(crate, trait["id"])[-1] in INCIDENTAL)
    ):
        return
    members, parameters = [_item(crate, id_) for id_ in block["items"]], syntax.parameters(generics)
    conditions = syntax.conditions(generics)
    if trait is None:
        context = f"  (in impl{parameters}{conditions})" if ":" in parameters or conditions else ""
        yield from (
            _member(one, syntax) + context + listed("  (with ", _features(one), ")") for one in members
        )
    else:
        types = [one for one in members if "assoc_type" in one["inner"]]
        subject = f"impl{parameters} {syntax.path(trait)} for {syntax.type(block['for'])}{conditions}"
        yield subject + listed(" { ", (_member(one, syntax) for one in types), " }")


def _member(item: Json, syntax: Syntax) -> str:
    kind, inner = variant(item["inner"])
    if kind != "function":
        return f"{'type' if kind == 'assoc_type' else 'const'} {item['name']} = {syntax.type(inner['type'])}"
    marks = "".join(f"{mark} " for mark in ("const", "async", "unsafe") if inner["header"][f"is_{mark}"])
    signature = syntax.parameters(inner["generics"]) + syntax.signature(inner["sig"])
    return f"{marks}fn {item['name']}{signature}{syntax.conditions(inner['generics'])}"

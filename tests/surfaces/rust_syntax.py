"""Writes the types and bounds of rustdoc's JSON as Rust. What it does not know is an error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


def variant(tagged: Json | str) -> tuple[str, Any]:
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def listed(start: str, parts: Iterable[str], end: str = "") -> str:
    """Nothing at all for no parts."""
    inside = ", ".join(parts)
    return f"{start}{inside}{end}" if inside else ""


@dataclass(frozen=True)
class Syntax:
    name_of: Callable[[int], str]

    def type(self, type_: Json) -> str:
        match variant(type_):
            case ("generic" | "primitive" | "lifetime", name):
                return str(name)
            case ("type", inner):
                return self.type(inner)
            case ("resolved_path", path):
                return self.path(path)
            case ("borrowed_ref", {"lifetime": lifetime, "is_mutable": is_mutable, "type": inner}):
                return f"&{f'{lifetime} ' if lifetime else ''}{'mut ' * is_mutable}{self.type(inner)}"
            case ("slice", item):
                return f"[{self.type(item)}]"
            case ("array", {"type": item, "len": length}):
                return f"[{self.type(item)}; {length}]"
            case ("tuple", items):
                return f"({', '.join(map(self.type, items))})"
            case ("impl_trait", bounds):
                return f"impl {self.bounds(bounds)}"
            case ("dyn_trait", {"traits": traits, "lifetime": lifetime}):
                main, *markers = (self.path(one["trait"]) for one in traits)
                return f"(dyn {' + '.join(filter(None, [main, *sorted(markers), lifetime]))})"
            case ("function_pointer", {"sig": signature}):
                return f"fn{self.signature(signature)}"
            case ("qualified_path", {"self_type": owner, "name": name}):
                return f"{self.type(owner)}::{name}"
        raise NotImplementedError(type_)

    def path(self, path: Json) -> str:
        name = self.name_of(path["id"])
        match variant(path["args"] or "none"):
            case ("angle_bracketed", {"args": arguments, "constraints": constraints}):
                return name + listed(
                    "<", [*map(self.type, arguments), *map(self._constraint, constraints)], ">"
                )
            case ("parenthesized", {"inputs": inputs, "output": output}):
                return name + self.signature({"inputs": [("", one) for one in inputs], "output": output})
        return name

    def signature(self, signature: Json) -> str:
        """A caller cannot name a parameter, so only `self` keeps its name."""
        inputs = [
            self.type(type_).replace("Self", "self") if name == "self" else self.type(type_)
            for name, type_ in signature["inputs"]
        ]
        return f"({', '.join(inputs)})" + (
            f" -> {self.type(signature['output'])}" if signature["output"] else ""
        )

    def bounds(self, bounds: list[Json]) -> str:
        return " + ".join(map(self._bound, bounds))

    def parameters(self, generics: Json) -> str:
        def parameter(name: str, kind: Json) -> str:
            bounds = self.bounds(kind.get("bounds", []))
            return f"{name}: {bounds}" if bounds else name

        kinds = [(one["name"], variant(one["kind"])[1]) for one in generics["params"]]
        return listed(
            "<", (parameter(name, kind) for name, kind in kinds if not kind.get("is_synthetic")), ">"
        )

    def conditions(self, generics: Json) -> str:
        predicates = [one["bound_predicate"] for one in generics["where_predicates"]]
        return listed(
            " where ", sorted(f"{self.type(one['type'])}: {self.bounds(one['bounds'])}" for one in predicates)
        )

    def _bound(self, bound: Json) -> str:
        match variant(bound):
            case ("trait_bound", {"trait": trait, "modifier": modifier}):
                return "?" * (modifier == "maybe") + self.path(trait)
            case ("outlives", lifetime):
                return str(lifetime)
            case ("use", captured):
                return f"use<{', '.join(variant(one)[1] for one in captured)}>"
        raise NotImplementedError(bound)

    def _constraint(self, constraint: Json) -> str:
        kind, value = variant(constraint["binding"])
        return constraint["name"] + (
            f" = {self.type(value)}" if kind == "equality" else f": {self.bounds(value)}"
        )

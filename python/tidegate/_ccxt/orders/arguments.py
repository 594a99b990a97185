"""Reads the orders out of the arguments of ccxt's methods that place or edit, and gives them client ids."""

import secrets
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .dialects import Dialect, Rules

_ORDER_FIELDS = ("symbol", "type", "side", "amount", "price", "params")


@dataclass(frozen=True)
class OrderCall:
    """One call of such a method, which may be its camel-case or its socket form."""

    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def is_batch(self) -> bool:
        return "orders" in self.method.lower()

    @property
    def is_edit(self) -> bool:
        return self.method.startswith("edit")

    def orders(self) -> list[Mapping[str, Any]]:
        """Each order's arguments by name. Arguments of the wrong shape are left for ccxt to refuse."""
        given = self._by_name()
        if not self.is_batch:
            return [given]
        batch = given.get("orders")
        if not isinstance(batch, list | tuple) or not all(isinstance(order, Mapping) for order in batch):
            return []
        return [{**order, "params": params_of(given) | params_of(order)} for order in batch]

    def with_client_ids(self, dialect: Dialect) -> "OrderCall":
        """The same call with a client id for each new order, where ccxt would send none."""
        rules, orders = dialect.rules, self.orders()
        if not rules.add_client_id or not orders or not dialect.takes_client_ids(orders):
            return self
        if self.is_edit:
            given = params_of(orders[0])
            name = dialect.replacement_id_param(str(orders[0].get("symbol")), given)
            return self._with("params", {name: _new_client_id(rules)} | given) if name else self
        taken = ("clientOrderId", rules.id_param, *rules.client_id_fields, *rules.no_client_id_with)

        def params(own: Mapping[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
            has_id = any(name in params_of(whole) for name in taken)
            return params_of(own) | ({} if has_id else {rules.id_param: _new_client_id(rules)})

        if not self.is_batch:
            return self._with("params", params(orders[0], orders[0]))
        pairs = zip(self._by_name()["orders"], orders, strict=True)
        return self._with("orders", [{**own, "params": params(own, whole)} for own, whole in pairs])

    def _names(self) -> tuple[str, ...]:
        return ("orders", "params") if self.is_batch else ("id",) * self.is_edit + _ORDER_FIELDS

    def _by_name(self) -> dict[str, Any]:
        return dict(zip(self._names(), self.args, strict=False)) | self.kwargs

    def _with(self, name: str, value: Any) -> "OrderCall":
        at = self._names().index(name)
        if at < len(self.args):
            return OrderCall(self.method, (*self.args[:at], value, *self.args[at + 1 :]), self.kwargs)
        return OrderCall(self.method, self.args, self.kwargs | {name: value})


def _new_client_id(rules: Rules) -> str:
    by_format = {
        "text": f"tg{secrets.token_hex(8)}",
        # ccxt reads a numeric id as a float, which would round one of more than 15 digits.
        "digits": f"7{secrets.randbelow(10**14):014}",
        "uuid": str(uuid.uuid4()),
        "hex": secrets.token_hex(16),
    }
    return rules.id_prefix + by_format[rules.id_format]


def params_of(order: Mapping[str, Any]) -> dict[str, Any]:
    params = order.get("params")
    return dict(params) if isinstance(params, Mapping) else {}

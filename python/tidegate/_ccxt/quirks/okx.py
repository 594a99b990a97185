"""How to place and follow stops at OKX, and what its sockets need."""

from collections.abc import Mapping
from typing import Any

from ..orders.dialects import CcxtOrder, Dialect, info_of

REPEATS_REQUEST_IDS = True


class Okx(Dialect):
    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """This is the field that OKX documents for a stop's client id. ccxt sends only `clOrdId`."""
        return {"algoClOrdId": client_id}

    def triggered_order_id(self, stop: CcxtOrder) -> str | None:
        """OKX may name the order only in a list."""
        return super().triggered_order_id(stop) or next(iter(info_of(stop).get("ordIdList") or ()), None)


DIALECT = Okx

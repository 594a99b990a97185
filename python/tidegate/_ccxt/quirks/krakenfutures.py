"""How to send batches to Kraken Futures, and find the orders that its status route has forgotten."""

import functools
import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ..._runtime.steps import Steps
from .. import internals
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, info_of
from . import CLOCK_SLACK_MS

_MOST_PAGES = 10


class KrakenFutures(Dialect):
    def create_orders(self, orders: list[dict[str, Any]], params: dict[str, Any]) -> Any:
        """ccxt would put the deadline inside the batch's JSON, where the venue does not look for it."""
        exchange = self.exchange
        items = [
            exchange.create_order_request(**order) | {"order": "send", "order_tag": str(number)}
            for number, order in enumerate(orders, 1)
        ]
        # Kraken's reference spells the deadline's field with a capital on this route, and SDKs do not.
        fields = params | {
            name[0].upper() + name[1:]: params[name] for name in params.keys() & {"processBefore"}
        }
        # ccxt treats the path "batchorder" specially, but not a template that is filled in with that name.
        fields |= {"route": "batchorder", "json": exchange.json({"batchOrder": items})}
        if getattr(exchange.sign, "func", None) is not _sign_batch_as_form:
            exchange.sign = functools.partial(_sign_batch_as_form, exchange.sign)
        takes_a_list = isinstance(inspect.signature(type(exchange).sign).parameters["api"].default, list)
        return exchange.request("{route}", ["private"] if takes_a_list else "private", "POST", fields)

    def cancel(self, order: OrderQuery) -> Any:
        return self.exchange.privatePostCancelorder({self.rules.client_id_fields[0]: order.client_id})

    def has_triggered(self, stop: CcxtOrder) -> bool:
        return info_of(stop).get("status") == "ENTERED_BOOK"

    def look_up_route(self, request: internals.Request) -> str | None:
        """The history cannot be filtered by client id, but `search_history` reads all that matters."""
        return "history" if request.api == ("history",) else super().look_up_route(request)

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        history = {"search_history": "historyGetOrders", "search_triggers": "historyGetTriggers"}.get(method)
        if history:
            return (yield from self.search_history(order, history))
        # ccxt leaves out the price, by which an amendment is confirmed.
        found = yield from super().search(order, method, id_param)
        return [row | {"price": info_of(row).get("order", {}).get("limitPrice")} for row in found]

    def search_history(self, order: OrderQuery, history: str) -> Steps[list[CcxtOrder]]:
        """The status route forgets an order 5 seconds after it ends, and then only a history has it."""
        params: dict[str, Any] = {"since": round(order.sent_at * 1000) - CLOCK_SLACK_MS, "sort": "asc"}
        events: list[tuple[str, dict[str, Any]]] = []
        for _ in range(_MOST_PAGES):
            page = yield getattr(self.exchange, history)(dict(params))
            for element in page["elements"]:
                for kind, event in element["event"].items():
                    row = event.get("newOrder") or event.get("newOrderTrigger") or event.get("order") or {}
                    events += [(kind, row)] if row.get("clientId") == order.client_id else []
            params["continuation_token"] = page.get("continuationToken")
            if not params["continuation_token"]:
                break
        if not events:
            if params["continuation_token"]:
                raise LookupError("the order history is too long to search")
            return []
        fills = (yield self.exchange.privateGetFills())["fills"]
        by_fills = sum(
            Decimal(str(fill["size"])) for fill in fills if fill.get("cliOrdId") == order.client_id
        )
        filled = max(Decimal(by_fills), *(Decimal(str(row.get("filled") or 0)) for _, row in events))
        endings = {
            "OrderCancelled": "canceled",
            "OrderTriggerCancelled": "canceled",
            "OrderRejected": "rejected",
        }
        ending = next((endings[kind] for kind, _ in events if kind in endings), None)
        found = {
            "id": events[-1][1].get("uid"),
            "clientOrderId": order.client_id,
            "symbol": order.symbol,
            "side": str(events[-1][1].get("direction")).lower(),
            "amount": str(order.amount),
            "filled": str(filled),
            "status": "closed" if filled >= order.amount else ending,
            "info": events[-1][1],
        }
        return [self.exchange.safe_order(found)]


def _sign_batch_as_form(sign: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Moves a batch's fields from the URL to the body, where Kraken documents them. Both sign the same."""
    signed = sign(*args, **kwargs)
    url, _, query = signed["url"].partition("?")
    return signed | {"url": url, "body": query} if query and url.endswith("/batchorder") else signed


DIALECT = KrakenFutures

"""Turns what ccxt returned or raised for a request of `Orders` into the answer that the journal takes.

A request is judged by its raw reply, because ccxt raises sure failures for several unknown outcomes.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from .. import internals
from ..trace import Trace
from .dialects import CcxtOrder, Dialect
from .request import Terms

_STATES = {
    "open": "open",
    "closed": "filled",
    "canceled": "cancelled",
    "cancelled": "cancelled",
    "expired": "cancelled",
    "rejected": "rejected",
}


class Answer(NamedTuple):
    # The order's state or "accepted", or else the verdict on a failure.
    word: str
    # The order's id, or else the failure's cause.
    text: str | None = None
    filled: str | None = None
    venue_time: float | None = None
    terms: Terms = (None, None, None)


class AnswerReader:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._exchange = dialect, dialect.exchange
        # Otherwise only ccxt's exceptions can tell a rejection inside an HTTP 200 from a success.
        self.trusts_verdicts = dialect.rules.describes_orders and dialect.rules.reads_error_codes

    def shown(self, order: CcxtOrder) -> Answer:
        """The answer for an order that ccxt has parsed from a look-up or a stream."""
        status = "canceled" if _closed_unfilled(order) else self._dialect.status(order)
        order_id = str(order["id"]) if order.get("id") else None
        trigger = order.get("triggerPrice") or order.get("stopLossPrice") or order.get("takeProfitPrice")
        terms = (_figure(order.get("amount")), _figure(order.get("price")), _figure(trigger))
        return Answer(_STATES.get(status, "accepted"), order_id, _figure(order.get("filled")), terms=terms)

    def acknowledged(self, order: CcxtOrder | None) -> Answer:
        """The answer for a request whose raw reply was a success."""
        answer = self.shown(order or {})
        # A reply that is sent before the match can make ccxt call the order rejected or unfilled. A later
        # look-up shows its real state.
        is_unclear = answer.word == "rejected" or _closed_unfilled(order)
        return answer._replace(word="accepted") if is_unclear else answer

    def failure(self, trace: Trace | None, error: Exception | None) -> Answer:
        verdict = "transient" if trace is None else trace.verdict()
        is_unclear = verdict == "ok" or (verdict == "permanent" and self._may_have_timed_out(trace, error))
        return Answer("ambiguous" if is_unclear else verdict, self.cause(trace, error))

    def of_batch(
        self, sent: Trace, client_ids: Sequence[str], parsed: Any, error: Exception | None
    ) -> list[Answer]:
        """The answer for each order of a batch. An order that the reply does not account for is in doubt."""
        items = sent.call.items(sent.body)
        verdicts = sent.outcome.items if sent.outcome is not None else []
        is_unclear = sent.verdict() == "ambiguous" and "ambiguous" not in verdicts
        if not items or len(items) != len(verdicts) or is_unclear or not self.trusts_verdicts:
            # Without each order's own result, a failure after an HTTP 200 may have spared some of them.
            whole = self.failure(sent, error)
            is_sure = self.trusts_verdicts or sent.status != 200
            return [whole if is_sure else whole._replace(word="ambiguous")] * len(client_ids)
        by_client_id = (
            {order.get("clientOrderId"): order for order in parsed} if isinstance(parsed, list) else {}
        )

        def answer(client_id: str, at: int | None) -> Answer:
            if at is None:
                return Answer("ambiguous", self.cause(sent, error))
            if verdicts[at] != "ok":
                return Answer(verdicts[at], self._without_secrets(f"HTTP {sent.status}: {items[at]}"))
            return self.acknowledged(by_client_id.get(client_id) or self._parsed(items[at]))

        return list(map(answer, client_ids, _places(client_ids, items)))

    def cause(self, trace: Trace | None, error: Exception | None) -> str:
        """The failure's cause, for the journal."""
        if trace is not None and trace.status is not None:
            text = f"HTTP {trace.status}: {trace.body}"
        elif trace is not None and trace.may_have_left:
            text = f"no reply: {type(error).__name__}"
        else:
            text = "not sent: " + re.sub(r"\?\S+", "", str(error.__cause__ or error) if error else "")
        return self._without_secrets(text)

    def _without_secrets(self, text: str) -> str:
        """Errors can quote keys and URLs."""
        for name in "apiKey", "secret", "password", "privateKey":
            if secret := str(getattr(self._exchange, name, None) or ""):
                text = text.replace(secret, "…")
        return text

    def _parsed(self, item: str) -> CcxtOrder | None:
        """ccxt returns nothing of a batch if it raises for one order, but the reply has the others' ids."""
        with contextlib.suppress(Exception):
            return {"id": self._exchange.parse_order(json.loads(item))["id"]}
        return None

    def _may_have_timed_out(self, trace: Trace | None, error: Exception | None) -> bool:
        """With no file to go by, a 4xx may hide a timeout unless it is JSON and ccxt agrees."""
        is_json = trace is None or trace.body.lstrip().startswith(("{", "["))
        doubts = internals.errors().OperationFailed | internals.errors().DuplicateOrderId
        return not self.trusts_verdicts and (not is_json or isinstance(error, doubts))


def _places(client_ids: Sequence[str], items: Sequence[str]) -> list[int | None]:
    """Where each order's result is among a reply's items.

    Some venues list successes and failures separately, and others leave the client id out of a failure. So an
    order's place in the request counts only if every item that does name an order is in that order's place.
    """
    named = [next((at for at, item in enumerate(items) if name in item), None) for name in client_ids]
    is_in_sequence = len(items) == len(named) and all(at in (None, own) for own, at in enumerate(named))
    return list(range(len(items))) if is_in_sequence else named


def _figure(value: object) -> str | None:
    return None if value is None else f"{Decimal(str(value)):f}"


def _closed_unfilled(order: CcxtOrder | None) -> bool:
    return order is not None and order.get("status") == "closed" and order.get("filled") == 0

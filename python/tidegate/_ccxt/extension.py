"""The points at which a module in quirks/ can add to the hook, for an exchange that signs before `fetch2`."""

from typing import Any

from .internals import Request
from .routing import RoutedCall, Router


class Extension:
    """Adds nothing. Each hook has one instance of this class or of its exchange's subclass."""

    # The methods of this class that replace the exchange's own while it is attached.
    REPLACED: tuple[str, ...] = ()

    def __init__(self, hook: Any) -> None:
        self.hook, self.exchange = hook, hook.exchange

    @property
    def router(self) -> Router:
        router: Router = self.hook.settings.router
        return router

    def account_of(self, request: Request) -> str | None:
        """What names the account that a request is about."""
        return request.api_key

    def time_left(self, request: Request) -> float | None:
        """The seconds for which a request may wait, if its signature allows less than the usual wait."""
        return None

    def on_permit(self, request: Request, routed: RoutedCall) -> None:
        """Runs when a request has its permit. It may still change the request's params."""

    def on_send(self, request: Request) -> None:
        """Runs just before a request leaves."""

    def on_reply(self, request: Request, headers: Any) -> None:
        """Runs for each HTTP reply, before ccxt reads it."""

    def due_report(self) -> tuple[str, dict[str, Any]] | None:
        """A ccxt method and its params, if the limiter wants figures that only that call brings.

        The background thread calls this once a second, and then makes the call.
        """
        return None

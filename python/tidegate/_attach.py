"""Attaching and detaching ccxt exchanges. Every version of `tidegate run` imports this module by name."""

import functools
import os
from types import ModuleType
from typing import Any, TypeVar

from . import _native
from ._api.errors import check_type
from ._ccxt import internals, stand_ins
from ._ccxt.async_hook import AsyncHook
from ._ccxt.gateway import checked_url
from ._ccxt.hook import Hook, Settings
from ._ccxt.internals import HOOK_ATTRIBUTE
from ._ccxt.orders import background
from ._ccxt.pro import StreamHook
from ._ccxt.routing import Router, router_for
from ._ccxt.sync_hook import SyncHook

Exchange = TypeVar("Exchange")


def attach(
    exchange: Exchange,
    store: str | None = None,
    bot: str | None = None,
    gateway: str | None = None,
    *,
    max_wait: float | None = None,
    ip: str | None = None,
) -> Exchange:
    """Makes every REST call of a ccxt exchange wait for budget before it is signed. Returns the exchange.

    It works on sync, async and pro exchanges, and replaces ccxt's own throttle. On a pro exchange the dials,
    subscriptions and orders of its WebSockets wait too. Return values and exception classes stay ccxt's.
    Attaching again only changes the settings that are given.

    Args:
        exchange: The ccxt instance.
        store: "memory" (one for the process), "sqlite:FOLDER" or "redis://HOST". The default is the
            machine's shared store.
        bot: The name under which it takes turns. The default is `TIDEGATE_BOT`, or from the command line.
        gateway: A gateway's URL, for unsigned reads. The default is `TIDEGATE_GATEWAY`. Without one, a
            gateway that is running on the same store makes the reads that can be shared.
        max_wait: The seconds that a call may wait. By default that is 30 for an order and 300 for anything
            else, but only the exchange's `timeout` in a ban or a pause. Past that it raises what the venue's
            own refusal would, with a `tidegate.Error` as its cause.
        ip: A label for the address that its calls leave from. Each label has its own pools and bans per IP.
            The default is `TIDEGATE_IP`, or the config's, or else one made from the exchange's proxy.

    Raises:
        TypeError: It is no ccxt exchange, or is from a ccxt that is too old or whose layout is unknown.
    """
    if isinstance(exchange, type):
        raise TypeError(f"exchange must be an instance, not the class {exchange.__name__}")
    kind: Any = type(exchange)
    internals.checked_layout(kind)
    for name, text in ("store", store), ("bot", bot), ("gateway", gateway), ("ip", ip):
        check_type(name, text, str, None)

    hook: Hook | None = vars(exchange).get(HOOK_ATTRIBUTE)
    before = hook.settings if hook else None
    if gateway is None:
        gateway = before.gateway if before else os.environ.get("TIDEGATE_GATEWAY") or None
    if max_wait is None and before:
        max_wait = before.max_wait
    if ip is not None:
        _native.checked_name("ip", ip)
    router = _router(store, ip, before.router if before else None)
    if bot is None:
        bot = before.bot if before else router.default_bot()
    settings = Settings(
        bot=_native.checked_name("bot", bot),
        gateway=None if gateway is None else checked_url(gateway),
        max_wait=None if max_wait is None else _native.checked_seconds("max_wait", max_wait),
        router=router,
    )
    if hook:
        hook.settings = settings
    else:
        _install(exchange, settings)
    if internals.credential_of(exchange) and not router.is_observing:
        background.follow(exchange, is_in_use=False)
    return exchange


def _router(store: str | None, ip: str | None, before: Router | None) -> Router:
    if before is None:
        return router_for(store, ip)
    if store is None and ip is None:
        return before
    return router_for(before.store_url if store is None else store, before.ip if ip is None else ip)


def _install(exchange: Any, settings: Settings) -> None:
    kind: Any = type(exchange)
    hook = (AsyncHook if internals.is_async(kind) else SyncHook)(exchange, settings)
    if internals.is_pro(kind):
        StreamHook(hook).install()
    vars(exchange)[HOOK_ATTRIBUTE] = hook
    hook.install()
    # `copy` looks for this on the class alone.
    if not hasattr(kind, "__copy__"):
        kind.__copy__ = _shallow_copy


def _shallow_copy(exchange: Any) -> Any:
    """Gives a copy a hook of its own. With the original's hook it would send with the original's keys."""
    twin = object.__new__(type(exchange))
    attributes = vars(twin)
    attributes.update(vars(exchange))
    if (hook := attributes.pop(HOOK_ATTRIBUTE, None)) is not None:
        hook.remove_from(attributes)
        if isinstance(streams := attributes.get("client"), StreamHook):
            streams.remove_from(attributes)
        _install(twin, hook.settings)
    return twin


def detach(exchange: object) -> None:
    """Gives an exchange back its own methods and throttle. One that is not attached is left as it is."""
    kind: type = type(exchange)
    internals.checked_layout(kind)
    if (hook := vars(exchange).pop(HOOK_ATTRIBUTE, None)) is not None:
        hook.remove()
    if isinstance(streams := vars(exchange).get("client"), StreamHook):
        streams.remove_from(vars(exchange))


def attach_to_all(base_module: ModuleType) -> None:
    """Attaches every exchange from now on, given `ccxt.base.exchange`. Called by `tidegate run`."""
    internals.checked_layout(base_module.Exchange)
    stand_ins.enable()
    # Every constructor, sync or async, passes through the one at the root.
    root: Any = internals.own_classes(base_module.Exchange)[-1]
    construct = root.__init__

    @functools.wraps(construct)
    def construct_and_attach(self: object, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        attach(self)

    root.__init__ = construct_and_attach

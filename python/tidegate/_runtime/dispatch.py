"""The send protocol's waits, as steps that serve sync and async callers alike.

The protocol itself is the native `Dispatch`. A frontend calls `begin`, and runs its own work inside
`completing`. That work commits the dispatch, sends the request, and settles the dispatch with the result.
"""

from typing import Literal, TypeVar

from .. import _native
from .process import log_warnings
from .steps import Either, Steps
from .wakeup import decision

T = TypeVar("T")

# How a try ends that got no reply. Only "unreachable" and "lost" count against the venue.
End = Literal["not_sent", "unreachable", "lost", "abandoned"]


def wait(pending: _native.Pending | None) -> Steps[None]:
    """Waits for a native step, unless that is done already. It takes no thread of its own."""
    if pending is not None:
        yield Either(pending.block, lambda: decision(pending))


def begin(call: _native.Prepared) -> Steps[_native.Dispatch]:
    """Waits for budget. Cancelling the wait, or Ctrl-C, costs nothing."""
    dispatch = _native.Dispatch()

    def waiting() -> object:
        pending = dispatch.begin(call)
        return pending and decision(pending)

    try:
        yield Either(lambda: dispatch.begin_blocking(call), waiting)
    finally:
        log_warnings()
    return dispatch


def completing(dispatch: _native.Dispatch, work: Steps[T]) -> Steps[T]:
    """Runs `work`, and then waits until a ban or an order in doubt is in the store."""
    is_interrupted = False
    try:
        return (yield from work)
    except BaseException as error:
        is_interrupted = not isinstance(error, Exception)
        raise
    finally:
        # A cancelled task must not wait. Its result is stored all the same, a moment later.
        dispatch.close()
        if not is_interrupted:
            yield from wait(dispatch.flush())
        log_warnings()

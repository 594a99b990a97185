"""How many reads may be out at once. The rule is pure: its inputs are replies and timeouts."""

import math

_FIRST = 8
_FEWEST = 4
_GROWTH = 2
# A reply within this many seconds is quick on any link.
_ALWAYS_QUICK = 1.0


class Ramp:
    """A limit that rises while replies come quickly, and falls when they slow down or time out.

    A reply is quick if it takes at most twice what the link needs when it is nearly idle. A link that is slow
    for every call, such as one to a distant venue, is therefore still filled. Times are in seconds.
    """

    def __init__(self, most: int) -> None:
        self.limit = min(_FIRST, most)
        self._most = most
        self._idle_delay = math.inf
        self._last_quick_reply = -math.inf

    def on_reply(self, sent: float, now: float, out_then: int, out_now: int, timeout: float) -> None:
        """`out_then` is how many reads were out as this one was sent. Both counts include this read."""
        delay = now - sent
        if max(out_then, out_now) <= _FEWEST or delay < self._idle_delay:
            self._idle_delay = delay
        usual = self._idle_delay
        quick = min(max(2 * usual, _ALWAYS_QUICK), (usual + timeout) / 2)
        if delay > quick:
            self.limit = max(self.limit - 1, _FEWEST)
            return
        self._last_quick_reply = now
        # If the link is full already, delay grows with the reads that are out. This many would be quick.
        still_quick = out_then * quick / delay if delay > 0 else math.inf
        proven = int(min(still_quick, out_then * (1 + _GROWTH), self._most))
        self.limit = max(self.limit, min(self.limit + _GROWTH, proven))

    def on_timeout(self, sent: float, now: float) -> None:
        """A read that others have overtaken was lost, which says nothing of how full the link is."""
        if self._last_quick_reply < (sent + now) / 2:
            self.limit = max(self.limit // 2, _FEWEST)

"""Shows rejected records without flooding the log."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Sequence

from streamreg.sources.source import FILES, Reject, Traits

log = logging.getLogger("streamreg")

_BURST = 5
_SECONDS_BETWEEN = 10.0


class RejectLog:
    """Logs the first few rejects for each reason, and after them one in ten seconds."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()
        self._shown: dict[str, tuple[float, int]] = {}

    def show(self, rejects: Sequence[Reject], traits: Traits = FILES) -> None:
        now = time.monotonic()
        for reject in rejects:
            self._seen[reject.reason] += 1
            seen = self._seen[reject.reason]
            shown_at, seen_then = self._shown.get(reject.reason, (now, 0))
            if seen > _BURST and now - shown_at < _SECONDS_BETWEEN:
                continue
            self._shown[reject.reason] = now, seen
            more = f" (and {seen - seen_then - 1:,} more like it)" if seen > seen_then + 1 else ""
            if seen == _BURST:
                more = " (more like it will be counted, and shown now and then)"
            log.warning("rejected %s: %s%s", traits.place(reject), reject.detail, more)

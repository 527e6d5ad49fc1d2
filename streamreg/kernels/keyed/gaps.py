"""Takes the rows of a block that have gaps to the learners of their keys, to be predicted."""

from __future__ import annotations

import cython

if not cython.compiled:
    from streamreg.kernels.base.gaps import Gaps
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.keyed.router import Router


class KeyGaps(Gaps):
    """For a `Router`, whose keys do about gaps what the `pooled` model does."""

    def __init__(self, pooled: Gaps) -> None:
        Gaps.__init__(self)
        self.pooled = pooled

    def predict(self, learner: Learner, row: Row, owner: int) -> None:
        router = cython.cast(Router, learner)
        slot = router.next_slot()
        if not predict_at(router, slot, row, self.pooled):
            router.decline(row)


def predict_at(router: Router, slot: int, row: Row, gaps: Gaps) -> bool:
    """`Router.predict_at` for a row that may have gaps."""
    own: bool = router.predict_at(slot, row)
    if own and gaps.in_features(row):
        gaps.predict(router.store.take(slot), row, 1 + slot)
    return own

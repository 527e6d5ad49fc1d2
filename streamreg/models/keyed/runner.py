"""Takes the rows of a checked block to the learners of their keys, and to the pooled model."""

from __future__ import annotations

import numpy as np

from streamreg.kernels.base.signals import hold_signals
from streamreg.kernels.keyed.router import Router
from streamreg.models.base import Block, Estimator
from streamreg.table import Floats


class KeyRunner(Estimator):
    """Each block's rows go to the slots that were last given to the router's `follow`."""

    def __init__(self, router: Router, pooled: Estimator) -> None:
        self._assemble(router, None, None)
        self.pooled = pooled

    def _resize(self, features: int, targets: int) -> None:
        # Even a call that only reads may widen the keys.
        hold_signals()
        super()._resize(features, targets)

    def learn(self, block: Block) -> None:
        self._learn_block(block)
        self.pooled._learn_block(block)

    def predict_learn(self, block: Block) -> Floats:
        """The keys' predictions, and the pooled model's for the rows that they decline.

        The pooled model predicts up to the last such row, and learns the rest faster without.
        """
        predictions = self._predict_block(block)
        declined, rows = np.isnan(predictions), len(predictions)
        stop = rows - int(declined[::-1, 0].argmax()) if declined.any() else 0
        fallback = self.pooled._predict_block(block.rows(0, stop))
        np.copyto(predictions[:stop], fallback, where=declined[:stop])
        self.pooled._learn_block(self.pooled._without_gaps(block.rows(stop, rows)))
        return predictions

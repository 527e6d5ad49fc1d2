"""Takes the rows of a checked block to the learners of their keys."""

from __future__ import annotations

from functools import partial

import numpy as np

from streamreg.kernels.key_sweep import KeySweep, can_sweep_keys
from streamreg.kernels.router import Router
from streamreg.models.base import Block, Estimator
from streamreg.models.keys import Codes
from streamreg.models.least_squares import repays_sweep, sweep_step
from streamreg.models.threads import SecondThread
from streamreg.table import Floats

# More than the threads, so that they end together even if one has other work first.
SHARES = 4


class KeyRunner(Estimator):
    """Each block's rows go to the slots that were last given to the router's `follow`."""

    def __init__(self, router: Router) -> None:
        self._assemble(router, None, None)
        self.router = router

    def learn(self, block: Block, predictions: Floats | None, second: SecondThread) -> None:
        """`_run` for a block with targets, by sweeps where it can be."""
        router, rows, size = self.router, len(block.values), self.router.features + 1
        if not (repays_sweep(rows, size) and can_sweep_keys(router)):
            self._run(block, predictions)
            return
        out = np.empty((rows, 1)) if predictions is None else predictions
        route, step = router.route_data[:rows], sweep_step(size)
        for start in range(0, rows, step):
            part = slice(start, start + step)
            self._sweep(block.take(part), route[part], out[part], second)

    def _sweep(self, block: Block, route: Codes, out: Floats, second: SecondThread) -> None:
        """Keys do not depend on each other, so sharing them out changes no bit of the result."""
        router, shares = self.router, SHARES if second.available else 1
        arguments = block.values, block.slots, block.y, block.w, route, out
        jobs = [partial(KeySweep(router, k, shares).run_keys, *arguments) for k in range(shares)]
        left = np.sort(np.concatenate(second.share(jobs)))
        router.clock.rows += len(route) - len(left)
        if len(left):
            router.follow(route[left])
            out[left] = self._predict_block(block.take(left))

"""The bookkeeping behind `PerKey`: room for new keys and features, and undoing a refused row."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from streamreg import frames
from streamreg.kernels.base.clock import Clock
from streamreg.kernels.base.limits import MAX_KEY_BYTES
from streamreg.kernels.base.signals import let_signals_in
from streamreg.kernels.base.values import bad_time
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.window import row_bytes
from streamreg.kernels.keyed.gaps import KeyGaps
from streamreg.kernels.keyed.router import Router
from streamreg.kernels.keyed.rows import KeyedRows
from streamreg.kernels.keyed.store import PackedStore, UnpackedStore
from streamreg.models.base import Block
from streamreg.models.keyed.runner import KeyRunner
from streamreg.models.keys import BlockKeys, Codes, as_known, checked_key, read_keys, renamed

log = logging.getLogger("streamreg")

T = TypeVar("T")


def _learner_like(template: Any, pooled: Any) -> Any:
    """A blank learner for a key, whose features are those of the pooled model."""
    learner = template.clone()._learner
    if isinstance(learner, Exact):
        learner.naming = pooled._learner.naming
        learner.keep_segments(False)
    return learner


class KeyStore(KeyedRows):
    model: Any
    min_rows: int | None
    max_keys: int
    expire_after: int | timedelta | None

    def _start(self) -> None:
        template = self.model
        self.pooled: Any = template.clone()
        packs = type(template._learner) is Exact and not template._learner.clock.window
        store = (PackedStore if packs else UnpackedStore)(
            partial(_learner_like, template, self.pooled)
        )
        router = Router(store, Clock(None, self.expire_after), self.min_rows, MAX_KEY_BYTES)
        self._assemble(self.pooled, router)
        self._runner = KeyRunner(router, self.pooled)
        self._warned = False
        self._follow_solver()
        self._follow_width()

    def _follow_width(self) -> None:
        learner, router = self.pooled._learner, self._router
        if (learner.features, learner.targets) != (router.features, router.targets):
            self._runner._resize(learner.features, learner.targets)

    def _follow_solver(self) -> None:
        # An indirect solver takes far longer than a row, so it runs only for a prediction.
        learner = self.pooled._learner
        self._router.always_scores = type(learner) is not Exact or learner.solver.is_direct
        self._runner._gaps = self.pooled._gaps and KeyGaps(self.pooled._gaps)
        self._view: Any = None

    def _learn_parts(
        self,
        X: Any,
        y: Any,
        w: Any,
        t: Any,
        key: Any,
        learn: Callable[[Block], T],
        predicting: bool,
    ) -> list[T]:
        """Check the block and its keys. Then `learn` it, in parts if it is long or keys wait."""
        router = self._router
        found: list[Any] = []

        def check(rows: int, names: list[Any]) -> None:
            frames.check_aligned(X=X, y=y, w=w, t=t, key=key)
            self._check_room(names, t)
            labels, codes = read_keys(key, rows, router.index)
            found.extend([labels, codes, BlockKeys(labels, codes, router)])

        def learn_part(part: Block, keys: BlockKeys) -> T:
            self._follow_width()
            complete = self.pooled._complete_rows(part)
            whole = part if complete is None else part.take(np.flatnonzero(complete))
            self.pooled._features.note_block(whole.values, whole.slots)
            keys.fill(complete, self._admit, router)
            if complete is not None and not predicting:
                part, keys.slots = whole, keys.slots[complete]
            router.follow(keys.slots)
            learned = learn(part)
            router.drop_unstarted()
            self._report_crowding()
            return learned

        with self.pooled._learning(X, y, w, t, check) as block:
            labels, codes, keys = found
            if len(keys.unknown) and router.purge():
                keys = BlockKeys(labels, codes, router)
            cuts = self._rows_past_marks(block) if self._lacks_room(keys) else []
            step = self._part_rows(predicting)
            cuts = sorted({*cuts, *range(step, len(codes), step)})
            if not cuts:
                with self._undone_on_refusal(len(codes), keys.slots):
                    return [learn_part(block, keys)]
            results = []
            with self._undone_on_refusal(len(codes), None):
                for start, stop in pairwise([0, *cuts, len(codes)]):
                    if start and start % step == 0:
                        let_signals_in()
                    router.purge()
                    keys = BlockKeys(labels, codes[start:stop], router)
                    results.append(learn_part(block.rows(start, stop), keys))
            return results

    def _rows_past_marks(self, block: Block) -> list[int]:
        """A row with a gap does not move the clock."""
        complete = self.pooled._complete_rows(block)
        rows = np.arange(len(block.values)) if complete is None else np.flatnonzero(complete)
        past = self._router.rows_past_marks(len(rows), None if block.t is None else block.t[rows])
        return [int(rows[place]) for place in past]

    def _part_rows(self, predicting: bool) -> int:
        # The keys take their rows one by one, however quickly the pooled model sums them.
        return int(min(self.pooled._part_rows(predicting), self._runner._part_rows(predicting)))

    def _lacks_room(self, keys: BlockKeys) -> bool:
        """Whether a new key may have to wait for an old one to expire."""
        if self.expire_after is None or not len(keys.unknown):
            return False
        learner = self.pooled._learner
        room = self._room(self._router.store.bytes_at(learner.features, learner.targets))
        free = room - self._slots_used
        return len(keys.unknown) > free and keys.count_new() > free

    def _learn_with_care(self, x: Any, y: Any, w: Any, t: Any, key: Any) -> None:
        key, router = self._check_key(key), self._router
        names = self._new_names(x, y, w, t)
        self._check_room(names or [], t)
        if names is None:
            self.pooled._gaps.skipped += 1
            return
        if router.index.slot_of(key) < 0:
            router.purge()
        with self._undone_on_refusal(1, np.array([router.index.slot_of(key)])):
            self.pooled.learn_one(x, y, w, t)
            self._follow_width()
            if router.index.slot_of(key) < 0:
                self._admit([key], np.zeros(1, dtype=np.intp))
            self._pass_on(router.index.slot_of(key))
            router.drop_unstarted()
            self._report_crowding()

    @contextmanager
    def _undone_on_refusal(self, rows: int, slots: Codes | None) -> Iterator[None]:
        """A sound row can still be refused, as by an LMS that diverges. None means any slot."""
        if not self.pooled._learner.may_refuse(rows):
            yield
            return
        pooled, keys = self.pooled._get_state(), self._router.remember(slots)
        try:
            yield
        except ValueError:
            self.pooled._set_state(pooled)
            self._router.go_back(keys)
            raise

    @property
    def _slots_used(self) -> int:
        return len(self._router.index.keys)

    def _room(self, key_bytes: int) -> int:
        return min(self.max_keys, self._router.room_for_keys(key_bytes))

    def _admit(self, labels: list[Any] | None, codes: Codes) -> Codes:
        """The slots of these new keys, which are −1 once there is no room."""
        room = self._room(self._router.store.key_bytes)
        slots: Codes = self._router.admit(labels, codes, room)
        if self._slots_used >= room and not self._warned and slots.min() < 0:
            code = int(codes[slots.argmin()])
            self._warned = True
            log.warning(
                "there is room for %s keys. The rows of %r and of any other new key train only the "
                "pooled model, and are counted as overflow. Raise the limit, or let keys expire.",
                f"{room:,}",
                code if labels is None else labels[code],
            )
        return slots

    def _report_crowding(self) -> None:
        if self._router.crowded and not self._warned:
            self._warned = True
            log.warning(
                "the keys' windows have filled %s MiB. The rows of a key that finds no room train "
                "only the pooled model, and are counted as overflow. Use a shorter window or a "
                "half-life, or let keys expire.",
                f"{MAX_KEY_BYTES >> 20:,}",
            )
        self._router.crowded = False

    def _check_key(self, key: Any) -> Any:
        return checked_key(as_known(key, self._router.index))

    def _check_room(self, names: list[Any], t: Any) -> None:
        router = self._router
        if t is None and router.clock.needs_time:
            raise bad_time(None)
        if names and router.index.keys:
            self.pooled._learner.check_width(names)
            each = router.store.bytes_at(router.features + len(names), router.targets)
            each_row = row_bytes(router.features + len(names) + router.targets)
            if each * self._slots_used + each_row * router.store.window_rows > MAX_KEY_BYTES:
                raise ValueError(
                    f"with feature {names[-1]!r}, the models of {self._slots_used:,} keys would "
                    f"take over {MAX_KEY_BYTES >> 20:,} MiB; use fewer features or keys"
                )

    def _view_of(self, slot: int) -> Any:
        """An estimator that reads the slot's learner in place, until another slot is used."""
        if slot < 0:
            return self.pooled
        if self._view is None:
            self._view = self.model.clone()
        self._view._borrow(self.pooled, self._router.store.take(slot))
        return self._view

    def _model_in(self, slot: int) -> Any:
        self._follow_width()
        model = self.model.clone()
        model._set_state(self.pooled._state_with(self._router.store.take(slot)))
        return model

    def _rename_keys(self, rename: Callable[[Any], Any]) -> None:
        self._router.index = renamed(self._router.index, rename)

    def _get_state(self) -> dict[str, Any]:
        self._follow_width()
        return {"pooled": self.pooled._get_state(), "keys": self._router.get_state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        self._start()
        self.pooled._set_state(state["pooled"])
        self._follow_width()
        self._router.set_state(state["keys"])

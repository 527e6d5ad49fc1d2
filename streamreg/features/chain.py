"""Several steps as one."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import combinations
from typing import Any, Self

from streamreg.features.blocks import Mode, StepBlock
from streamreg.features.codes import codes_as_text, label_of
from streamreg.features.inputs import Row
from streamreg.features.lag import Lag
from streamreg.features.lags import Lags
from streamreg.features.one_hot import OneHot
from streamreg.features.polynomial import Polynomial
from streamreg.features.step import Step, Updates, preceded_by
from streamreg.features.target import TransformTarget
from streamreg.features.term import TermStep
from streamreg.kernels.base.lock import Lock


class Chain(Step, kind="Chain", version=1):
    """What `a | b` gives: each step takes the output of the one before."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps: list[Step] = []
        for step in steps:
            if not isinstance(step, Step):
                raise TypeError(
                    f"a {type(step).__name__} is not one of streamreg's steps; "
                    f"join it with |, which then gives river's own pipeline"
                )
            self.steps += step.steps if isinstance(step, Chain) else [step]
        if sum(isinstance(step, Polynomial) for step in self.steps) > 1:
            raise ValueError("a pipeline takes one Polynomial; raise its degree instead")
        transforms = [step for step in self.steps if isinstance(step, TransformTarget)]
        if len(transforms) > 1:
            raise ValueError("a pipeline takes one TransformTarget")
        self._target = next(iter(transforms), None)
        self._call_lock = Lock(*self.steps)
        for earlier, step in combinations(self.steps, 2):
            if isinstance(earlier, OneHot) and step._code_name:
                raise ValueError(
                    f"{step!r} would not see the one-hot columns; put it before OneHot"
                )
            sparse = isinstance(earlier, TermStep) and not all(t._is_number for t in earlier._terms)
            if sparse and (step._code_name or isinstance(step, Polynomial)):
                raise ValueError(f"{step!r} cannot follow {earlier!r}; put it before that step")
        terms = [step for step in self.steps if isinstance(step, TermStep)]
        self._memories = [term for step in terms for term in step._memories]
        self._lag_terms = [term for term in self._memories if isinstance(term, Lag)]
        self._any_reads_time = any(step._reads_time for step in self.steps)
        self._lags = [step for step in self.steps if isinstance(step, Lags)]
        self.lead_in = sum(step._depth for step in self._lags)
        # Codes for a later OneHot become text at once, so that no step squares or lags them.
        later = [step for step in self.steps[1:] if isinstance(step, OneHot)]
        self._coded = [column for step in later for column in step.columns or ()]

    @property
    def _supervised(self) -> bool:
        return bool(self._lags or self._memories)

    @property
    def _time_columns(self) -> Collection[Any]:
        return {column for step in self.steps for column in step._time_columns}

    @property
    def _code_name(self) -> None:
        return None

    @property
    def _reads_time(self) -> bool:
        return self._any_reads_time

    def _rows_until_ready(self) -> int:
        """How many more rows lack some of their lags."""
        seen = self.lead_in
        for step in self._lags:
            if step._rows < seen:
                seen = step._rows
        return self.lead_in - seen

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        for column in self._coded:
            if column in x and type(x[column]) is not str:
                x = {**x, column: label_of(x[column], column)}
        for step in self.steps:
            x = step._row(x, sparse, updates, t)
        return x

    def _check_target(self, y: Any) -> None:
        for step in self.steps:
            step._check_target(y)

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        _, _, t, passage = block
        block = StepBlock(codes_as_text(block.table, self._coded, self._passes_gaps), block.sparse)
        for step in self.steps:
            block = step._block(StepBlock(block.table, block.sparse, t, passage), y, mode)
        return block

    def _width(self, columns: int) -> int:
        for step in self.steps:
            columns = step._width(columns)
        return columns

    def _rows_apart(self, block: StepBlock) -> int:
        if not self._lags:
            return 0
        *earlier, last = self.steps[: self.steps.index(self._lags[-1]) + 1]
        t = None if block.t is None else block.t[:1]
        first, rows = StepBlock(codes_as_text(block.table.take(slice(1)), self._coded), (), t), 0
        for step in earlier:
            rows += step._rows_apart(first)
            first = step._block(first, None, Mode.PREDICT)._replace(t=t)
        return rows + last._rows_apart(first)

    def _mark(self) -> Any:
        return [step._mark() for step in self.steps]

    def _rewind(self, mark: Any) -> None:
        for step, own in zip(self.steps, mark, strict=True):
            step._rewind(own)

    def _merge_obstacle(self, other: Self | None = None) -> str | None:
        if other is not None and repr(other) != repr(self):
            return f"one has the features {self!r}, and the other {other!r}"
        theirs = [None] * len(self.steps) if other is None else other.steps
        reasons = (a._merge_obstacle(b) for a, b in zip(self.steps, theirs, strict=True))
        return next(filter(None, reasons), None)

    def _merge(self, other: Self) -> None:
        for ours, theirs in zip(self.steps, other.steps, strict=True):
            ours._merge(theirs)

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """Fresh steps. `new_params` holds options by class name: `{"Lags": {"lags": 2}}`."""
        changes = new_params or {}
        if unknown := changes.keys() - {type(step).__name__ for step in self.steps}:
            raise ValueError(f"{self!r} has no step {min(unknown)}")
        steps = (s.clone(changes.get(type(s).__name__), include_attributes) for s in self.steps)
        return type(self)(steps)

    def __repr__(self) -> str:
        return " | ".join(map(repr, self.steps))


@preceded_by.register
def _chain(later: Step, step: Step) -> Chain:
    return Chain([step, later])

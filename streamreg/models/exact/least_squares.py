"""What the exact estimators share: options, merging, and everything that is read from the state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from streamreg import frames, spans
from streamreg.kernels.base.clock import Clock
from streamreg.kernels.base.columns import Columns
from streamreg.kernels.base.robust import Huber
from streamreg.kernels.exact.categories import Naming
from streamreg.kernels.exact.huber import HuberExact
from streamreg.kernels.exact.intervals import Intervals
from streamreg.kernels.exact.nogil_loop import NogilLoop, runs_without_gil, takes_groups
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.solver import Solver
from streamreg.models import penalties
from streamreg.models.base import CACHED_VALUES, Block, Estimator
from streamreg.models.exact import block_update, inference, missing
from streamreg.models.exact.history import History
from streamreg.models.exact.merged_marks import merge_with_segments
from streamreg.models.exact.missing import Missing
from streamreg.models.exact.solvers import make_solver
from streamreg.models.gaps import complete_rows
from streamreg.state import class_of
from streamreg.table import Floats

Span = spans.Span | None
Penalty = float | Literal["auto"]
SolverName = Literal["qr", "svd", "cg", "gmres"]

# The loop without the GIL copies the state, which takes this many rows for each column to repay,
# or this many in all if it takes them in groups. It stops for Ctrl-C after about so much work.
NOGIL_ROWS, NOGIL_WORK = 100, 1 << 25

# Ctrl-C waits for this many rows that each need a slow solve, or for a part this many times
# the usual length that is summed by matrix products.
SOLVED_PART_ROWS, SUMMED_PARTS = 64, 16

# Up to about this many operations, a loop gives intervals sooner than matrix products do.
LOOPED_MARGINS_WORK = 300_000

# These do not bear on the rows that are in the state, so they may change at any time.
SOLVER_OPTIONS = ("l1", "l2", "standardize", "solver", "positive")
READING_OPTIONS = (*SOLVER_OPTIONS, "missing")


def nogil_rows(learner: Exact) -> int:
    """The rows that repay the loop without the GIL."""
    return NOGIL_ROWS * (1 if takes_groups(learner) else learner.state.size)


def nogil_step(size: int) -> int:
    """The rows that this loop takes before it lets Ctrl-C in."""
    return NOGIL_WORK // size**2 + size


class LeastSquares(Estimator):
    """An estimator whose fit is, after every row, the batch fit of the rows that it remembers."""

    _learner: Exact
    fit_intercept: bool = True
    l1: Penalty = 0.0
    l2: Penalty = 0.0
    standardize: bool = False
    half_life: Span = None
    window: Span = None
    solver: SolverName = "qr"
    huber: float | bool | None = None
    positive: bool = False
    missing: Missing = "raise"

    def _start(self, feature_names: Iterable[Hashable] | None, targets: Columns | None) -> None:
        clock = Clock(self.half_life, self.window)
        solver = make_solver(self.fit_intercept, *(getattr(self, name) for name in SOLVER_OPTIONS))
        learner = self._new_learner(clock, solver)
        self._assemble(learner, feature_names, targets)
        learner.keep_segments(True)
        learner.naming = self._naming = Naming(self._features)
        self._gaps = missing.make_gaps(self.missing)
        self._intervals = Intervals(inference.t_quantile)

    def _new_learner(self, clock: Clock, solver: Solver) -> Exact:
        robust = self.huber is not None and self.huber is not False
        return HuberExact(clock, solver, Huber(self.huber)) if robust else Exact(clock, solver)

    def reconfigure(self, **options: Any) -> None:
        """Change the penalties, `solver`, `positive` or `missing`, keeping all that was learned."""
        if fixed := options.keys() - set(READING_OPTIONS):
            raise ValueError(f"only {', '.join(READING_OPTIONS)} can change, not {min(fixed)}")
        present = {name: getattr(self, name) for name in READING_OPTIONS}
        options = {name: value for name, value in options.items() if value != present[name]}
        if not options:
            return
        if lacking := options.keys() - self._get_options().keys():
            raise ValueError(f"{type(self).__name__} has no option {min(lacking)}")
        present |= options
        gaps = missing.make_gaps(present.pop("missing"), self.skipped)
        self._learner.restart_fit(make_solver(self.fit_intercept, **present))
        self._gaps = gaps
        self._set_options(**options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in READING_OPTIONS:
            self.reconfigure(**{name: value})
        else:
            super().__setattr__(name, value)

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(READING_OPTIONS) & self._get_options().keys()

    def _part_rows(self, predicting: bool) -> int:
        learner, rows = self._learner, super()._part_rows(predicting)
        solver, robust = learner.solver, isinstance(learner, HuberExact)
        if predicting or robust:
            slow = not solver.is_direct and not solver.only_if_dependent
            return min(rows, SOLVED_PART_ROWS) if slow else rows
        return rows if learner.clock.window else SUMMED_PARTS * rows

    def _expect(self, block: Block) -> None:
        super()._expect(block)
        self._learner.segments.plan(self._learner.rows, self._learner.rows + len(block.values))

    def _learn_block(self, block: Block) -> None:
        learner, rows = self._learner, len(block.values)
        summable = type(learner) is Exact and learner.clock.window == 0
        if not (summable and block_update.worth_it(rows, learner.state.size)):
            self._run(block, None)
            return
        clock = learner.clock
        learned, before, then = learner.rows, learner.state.duplicate(), clock.get_state()
        learn_rows = partial(self._run, predictions=None)
        try:
            if clock.forgets:
                block_update.learn_fading_block(learner, block, learn_rows)
            else:
                block_update.learn_block(learner, block, learn_rows)
            learned += rows
            self._naming.ignored = False
        except BaseException:
            # Ctrl-C may come between two steps of one update.
            learner.state.assign(before)
            clock.set_state(then)
            learner.segments.rewind(learned)
            raise
        finally:
            learner.rows = learned
            learner.restart_fit(learner.solver)

    def _predict_block(self, block: Block) -> Floats:
        if self._gaps is not None and self._complete_rows(block) is not None:
            predictions = np.empty((len(block.values), self._learner.targets))
            self._run(block, predictions)
            return predictions
        learner, rows = self._learner, len(block.values)
        if block.y is None or not (rows >= nogil_rows(learner) and runs_without_gil(learner)):
            return super()._predict_block(block)
        # Without the interpreter's lock, so that a source's thread can read ahead meanwhile.
        predictions = np.empty((rows, 1))
        step, start = nogil_step(learner.state.size), 0
        while start < rows:
            part, loop = block.rows(start, start + step), NogilLoop(learner)
            loop.run(part.values, part.slots, part.y, part.w, predictions[start : start + step])
            done = loop.hand_back()
            start += done
            if done < step:
                # The loop takes the row that stopped it, and enough more to repay the next copy.
                stop = start + nogil_rows(learner)
                self._run(block.rows(start, stop), predictions[start:stop])
                start = stop
        return predictions

    def _predicting_coefficients(self) -> tuple[Floats, Floats]:
        return self._learner.coefficients_against([])

    def _predict_by_product(self, block: Block) -> Floats | None:
        predictions, categories = super()._predict_by_product(block), self._learner.categories()
        if predictions is not None and categories is not None:
            known = block.values @ categories.seen(self._learner.state)[block.slots]
            rows = np.flatnonzero((known == 0).any(axis=1))
            filled = np.empty((len(rows), self._learner.targets))
            self._run(block.take(rows), filled)
            predictions[rows] = filled
        return predictions

    def merge(self, other: Self) -> Self:
        """Take in what `other` has learned, as if this model had seen both streams.

        Features are matched by name. Both need the same options, and no forgetting but a
        `half_life` in time: any other kind depends on how the two streams interleave.
        """
        self._check_mergeable(other)
        skipped = self.skipped + other.skipped
        if other.n:
            self._merge_rows(other)
        if self._gaps is not None:
            self._gaps.skipped = skipped
        return self

    def _merge_rows(self, other: Self) -> None:
        pairs = [(self._features, other._features)]
        if self._targets is not None and other._targets is not None:
            pairs.append((self._targets, other._targets))
        for ours, theirs in pairs:
            if ours.names and ours.positional != theirs.positional:
                raise ValueError("a model of named columns cannot merge with one of bare arrays")
            if ours.fixed:
                ours.check_names(theirs.names)
        new = [name for name in other._features.names if name not in self._features.slots]
        self._learner.check_width(new)
        for ours, theirs in pairs:
            ours.adopt([n for n in theirs.names if n not in ours.slots], not theirs.positional)
            ours.fixed |= theirs.fixed and ours is self._targets
        for name in filter(other._features.is_needed, other._features.names):
            self._features.note_other_value(self._features.slots[name])
        self._resize(len(self._features.names), other._learner.targets)
        merge_with_segments(self._learner, other._learner, self._columns_in(other))
        self._naming.ignored = False

    def _columns_in(self, other: Self) -> list[int]:
        """For each column of this state its place in that of `other`, or −1."""
        columns = [other._features.slots.get(name, -1) for name in self._features.names]
        targets = [0]
        if self._targets is not None and other._targets is not None:
            targets = other._targets.slots_of(self._targets.names).tolist()
        return columns + [other._learner.features + k for k in targets]

    def _check_mergeable(self, other: object) -> None:
        if not isinstance(other, LeastSquares) or type(other) is not type(self):
            raise ValueError(f"a {type(self).__name__} cannot merge with a {type(other).__name__}")
        theirs = other._get_options()
        for name, value in self._get_options().items():
            if value != theirs[name] and not name.endswith("_names"):
                raise ValueError(f"cannot merge models whose {name} is {value} and {theirs[name]}")
        if reason := self._merge_obstacle():
            raise ValueError(f"cannot merge exactly: {reason}")

    def _merge_obstacle(self) -> str | None:
        if self.window is not None:
            return "a window depends on the order of all the rows; use a half_life in time"
        if self.half_life is not None and not isinstance(self.half_life, timedelta):
            return "a half_life in rows depends on the order of all the rows; give it in time"
        if isinstance(self._learner, HuberExact):
            return "Huber's weights depend on the order of all the rows"
        return None

    @property
    def too_old(self) -> int:
        """The rows that came already older than the window, since this was made or loaded."""
        return self._learner.too_old

    @property
    def baselines(self) -> list[Any]:
        """The categories, and their products, that have the coefficient 0 by definition."""
        slots = self._learner.baselines()
        coef = self._learner.coefficients_against(slots)[0] if slots else np.empty((0, 0))
        return [self._features.names[slot] for slot in slots if not coef[:, slot].any()]

    @property
    def moments(self) -> Any:
        """A live view of the means and covariances behind the fit, as a `Moments`."""
        # By its kind, since `Moments` is built on these estimators and so cannot be imported here.
        return class_of("Moments")._of(self)  # type: ignore[attr-defined]

    def _fits(self) -> list[inference.Fit]:
        learner = self._learner
        coef, intercepts = learner.coefficients()
        threshold = tail = None
        if isinstance(learner, HuberExact):
            threshold, tail = learner.huber.threshold, learner.tail
        one_hot = learner.categories(), learner.baselines()
        fits, history = [], History(learner, list(range(learner.state.size)))
        for k in range(learner.targets):
            problem = self._problem(k)
            l1, l2 = penalties.choose(problem, self.l1, self.l2)
            fit = problem, coef[k], intercepts[k], l1, l2, threshold
            fits.append(inference.Fit(*fit, *one_hot, tail, history))
        return fits

    def _problem(self, target: int) -> penalties.Problem:
        learner = self._learner
        return penalties.Problem(learner.solver, learner.state, learner.features, target)

    def summary(self, cov: str = "auto", level: float = 0.95, sequential: bool = False) -> Any:
        """Standard errors, tests and measures of fit, as a `Summary`; one a target if several.

        Parameters
        ----------
        cov
            `"classical"` gives the textbook errors, and `"robust"` ones that hold under unequal
            variance and autocorrelation. `"auto"` is the first unless the stream contradicts it.
        level
            Of the confidence intervals.
        sequential
            Give p-values and intervals that hold however often one looks at them.
        """
        names = self._features.names
        return self._by_target([fit.summary(names, cov, level, sequential) for fit in self._fits()])

    def path(
        self, penalty: Literal["l1", "l2"] = "l1", values: Iterable[float] | None = None
    ) -> Any:
        """The coefficients at each value of a penalty, as a `Path`; one a target if several.

        The other penalty stays as it is. By default the values fall from where the fit is flat.
        """
        listed = None if values is None else list(values)
        names = self._features.names
        paths = [
            penalties.path(f.problem, names, penalty, listed, f.l1, f.l2) for f in self._fits()
        ]
        return self._by_target(paths)

    def predict_interval(self, x: Any, level: float = 0.95, w: float = 1.0) -> tuple[Any, Any]:
        """`(low, high)`, which holds a new target of weight `w` with probability `level`.

        It is infinite until there are more rows than coefficients, and for a row whose prediction
        the data cannot determine.
        """
        prediction = self.predict_one(x)
        margin = self._intervals.margin(self, level, w)
        if margin is not None:
            return prediction - margin, prediction + margin
        margins = self._margins(self._dense_row()[None, :], level, w)[0]
        if isinstance(prediction, dict):
            pairs = list(zip(prediction.items(), margins.tolist(), strict=True))
            return {k: p - m for (k, p), m in pairs}, {k: p + m for (k, p), m in pairs}
        margin = float(margins[0]) if self._targets is None else margins
        return prediction - margin, prediction + margin

    def predict_interval_many(self, X: Any, level: float = 0.95, w: Any = None) -> tuple[Any, Any]:
        """`predict_interval` for each row of a block."""
        block = self._known_columns(X, w=w)
        dense = block.values
        if not np.array_equal(block.slots, np.arange(self._learner.features)):
            dense = np.zeros((len(block.values), self._learner.features))
            dense[:, block.slots] = block.values
        predictions, margins = self._predict_block(block), self._margins(dense, level, w)
        return self._output(X, predictions - margins), self._output(X, predictions + margins)

    def _margins(self, rows: Floats, level: float, w: Any) -> Floats:
        weights = frames.read_weights(w, len(rows), self._gaps is not None)
        if self._gaps is not None and complete_rows(rows, weights) is not None:

            def of(model: Self, values: Floats, numbers: Any, weights: Floats | None) -> Floats:
                return model._margins(values, level, weights)

            return missing.margins(self, rows, level, weights, of)
        size = self._learner.state.size
        if len(rows) * size**2 <= LOOPED_MARGINS_WORK:
            margins = self._intervals.margins(self, rows, level, weights)
            if margins is not None:
                return margins
        fits = self._fits()
        margins, step = (
            np.empty((len(rows), len(fits))),
            max(CACHED_VALUES // (size or 1), 4 * size),
        )
        for start in range(0, len(rows) or 1, step):
            part = slice(start, start + step)
            for k, fit in enumerate(fits):
                own = None if weights is None else weights[part]
                margins[part, k] = fit.margins(rows[part].copy(), level, own)
        return margins

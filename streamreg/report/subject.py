"""One target of a saved model, with all that the report knows of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamreg.engine.checkpoint.saved import Saved
from streamreg.metrics.sample import Sample
from streamreg.metrics.snapshot import Scores
from streamreg.models.protocol import is_exact, is_keyed, pooled_of, step_of
from streamreg.models.summary import Summary
from streamreg.plots import canvas, fits
from streamreg.report.checks import FEWEST_ROWS
from streamreg.report.files import FileScores, ScoredRows
from streamreg.report.residuals import Residuals


@dataclass
class Subject:
    saved: Saved
    files: FileScores | None
    target: Any
    """Its name among several, or None for the only one."""
    why_no_rows: str = ""

    @property
    def model(self) -> Any:
        return self.saved.model

    @property
    def name(self) -> str:
        return str(
            next(iter(self.saved.fields.targets), "y") if self.target is None else self.target
        )

    @property
    def column(self) -> int:
        return 0 if self.target is None else list(self.model.intercept).index(self.target)

    @property
    def transform(self) -> str | None:
        step = step_of(self.model, "TransformTarget")
        return step.function if step else None

    @property
    def fitted_name(self) -> str:
        """What the coefficients and the residuals are in the units of."""
        return f"{self.transform}({self.name})" if self.transform else self.name

    @property
    def run(self) -> Sample | None:
        """The sample of the learned stream, if any of that was scored."""
        sample = self.saved.sample
        return sample if sample and sample.total and sample.total.n else None

    @cached_property
    def group(self) -> ScoredRows | None:
        """The rows of files that the findings rest on: new ones, unless those are too few."""
        files = self.files
        groups = [g for g in (files.others, files.learned) if g and g.sample.rows] if files else []
        if files and not files.were_named:
            groups.reverse()
        return max(groups, key=lambda g: min(g.sample.rows, FEWEST_ROWS), default=None)

    @property
    def sample(self) -> Sample | None:
        return self.group.sample if self.group else self.run

    @property
    def origin(self) -> str:
        if not (self.files and self.group):
            return "the stream"
        return "the learned files" if self.group is self.files.learned else "the given files"

    @cached_property
    def residuals(self) -> Residuals | None:
        sample = self.sample
        return Residuals.of(sample, self.model, self.column, self.transform) if sample else None

    @cached_property
    def summary(self) -> Summary | None:
        exact = is_exact(self.model) and self.model.n
        return self.own(pooled_of(self.model).summary()) if exact else None

    @cached_property
    def ranked(self) -> list[Any]:
        """The features, by their coefficients times their spreads where those are known."""
        weights = self.own(self.model.weights)
        sizes = np.abs(list(weights.values()))
        if self.summary:
            sizes = sizes * fits.spreads(self.model)
        elif self.residuals:
            spreads = {name: x.std() for name, x in self.residuals.numbers.items()}
            # A category's feature is 0 or 1.
            sizes = sizes * [spreads.get(name, 0.5) for name in weights]
        names = list(weights)
        return [names[k] for k in np.argsort(-sizes, kind="stable")]

    @property
    def colours(self) -> dict[Any, str]:
        """Those of the leading features, in every picture."""
        return dict(zip(self.ranked, canvas.COLOURS, strict=False))

    @property
    def pooled(self) -> str:
        """The word that says whose the coefficients are."""
        return "pooled " * is_keyed(self.model)

    def own(self, result: Any) -> Any:
        return result if self.target is None else result[self.target]

    def own_scores(self, scores: Scores) -> Scores:
        return scores.per_target[self.column] if scores.per_target else scores


def subjects(saved: Saved, files: FileScores | None, why_no_rows: str = "") -> list[Subject]:
    intercept = saved.model.intercept
    targets = list(intercept) if isinstance(intercept, Mapping) else [None]
    return [Subject(saved, files, target, why_no_rows) for target in targets]

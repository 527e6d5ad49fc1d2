"""Standard errors, tests and intervals of a fit, from the state alone."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from streamreg.kernels.exact import blocks
from streamreg.kernels.exact.categories import Categories, baselines_last
from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.tail import Tail
from streamreg.models.exact import nonnegative, unseen
from streamreg.models.exact.feedback import Feedback
from streamreg.models.exact.history import History
from streamreg.models.exact.robust_errors import Segmented
from streamreg.models.exact.sandwich import Sandwich
from streamreg.models.hypotheses import FixedTest, check_level
from streamreg.models.penalties import Problem
from streamreg.models.summary import Summary
from streamreg.table import Floats

# With fewer rows to spare, chance looks too much like a contradiction of the textbook errors.
FEWEST_CHECKED_ROWS = 90
# Residuals within this many roundings are those of an exact fit.
ROUNDINGS = 10


@dataclass
class Fit:
    """Coefficients that solve `problem` under these penalties, or with this Huber threshold.

    Of the features in `baselines`, those that are aliased have the coefficient 0.
    """

    problem: Problem
    coef: Floats
    intercept: float
    l1: float = 0.0
    l2: float = 0.0
    huber: float | None = None
    categories: Categories | None = None
    baselines: list[int] = field(default_factory=list)
    tail: Tail | None = None
    """Under Huber's weights, how far the residuals reach, which `sigma2` does not show."""
    history: History | None = None
    """The segments of the stream, for robust errors."""

    @property
    def penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    @cached_property
    def rss(self) -> float:
        least = not (self.penalised or self.problem.solver.positive)
        return self.problem.floor if least else float(self.problem.rss(self.coef))

    @cached_property
    def parameters(self) -> float:
        slopes = self.problem.freedom(self.coef, self.l1, self.l2)
        return slopes + (self.problem.solver.fit_intercept and self.problem.rows > 0)

    @property
    def df_resid(self) -> float:
        return self.problem.rows - self.parameters

    @property
    def sigma2_mle(self) -> float:
        count = self.problem.state.count
        # On Gaussian noise Huber's weights leave this share of the sum of squares.
        share = 1.0 if self.huber is None else math.erf(self.huber / math.sqrt(2))
        return self.rss / count / share if count > 0 else math.nan

    @property
    def sigma2(self) -> float:
        spare = self.df_resid
        return self.sigma2_mle * self.problem.rows / spare if spare > 1e-9 else math.nan

    @cached_property
    def _system(self) -> Factor:
        problem = self.problem
        if self.l2 == 0:
            return problem.system
        return problem.solver.copy_of_system(problem.state, problem.features, self.l2)

    @cached_property
    def _whitener(self) -> Floats:
        return _inverse_root(self._system, self.problem.features)

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        problem = self.problem
        if problem.state.squared is None:
            return None
        penalty = self.l2 and self.l2 * problem.scales[:, None] ** 2
        return Sandwich.of(problem.state, self._whitener, problem.solver.fit_intercept, penalty)

    def _deviations(self, rows: Floats) -> Floats:
        """Overwrites `rows`."""
        if self.problem.solver.fit_intercept:
            high, low = self.problem.state.arrays()[:2]
            rows -= high[: self.problem.features]
            rows -= low[: self.problem.features]
        return rows

    def _distances(self, deviations: Floats) -> Floats:
        """δᵀS⁻¹δ for each row."""
        if len(deviations) <= self.problem.features:
            return np.array([blocks.distance(self._system, row) for row in deviations.copy()])
        whitened = deviations @ self._whitener
        distances: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return distances

    def _leverage(self, deviations: Floats, distances: Floats) -> Floats:
        """The variance of the fitted value at each row, over σ²."""
        if self._sandwich is not None:
            return self._sandwich.variances(deviations @ self._whitener)
        return distances + self.problem.solver.fit_intercept / self.problem.state.weight

    def margins(self, rows: Floats, level: float, w: Floats | None) -> Floats:
        """Half the width of each row's prediction interval. Overwrites `rows`, in C order."""
        check_level(level)
        problem, sigma2 = self.problem, self.sigma2
        if math.isnan(sigma2):
            return np.full(len(rows), np.inf)
        if self.tail is not None:
            reach = self.tail.quantile(level) / t_quantile(level, self.df_resid)
            sigma2 = max(sigma2, reach * reach)
        with np.errstate(all="ignore"):
            effects = self._fill_unseen(rows)
            deviations = self._deviations(rows)
            distances = self._distances(deviations)
            noise = 1.0 if w is None else 1 / w
            variance = sigma2 * (noise + self._leverage(deviations, distances))
            margins: Floats = t_quantile(level, self.df_resid) * np.sqrt(variance)
            if effects is not None:
                # The degrees of freedom of a sum of estimated variances (Satterthwaite 1946).
                places, added, uncertainty = effects
                own = variance[places]
                freedom = (own + added) ** 2 / (own**2 / self.df_resid + uncertainty)
                quantiles = t_quantile(level, np.where(freedom > 0, freedom, self.df_resid))
                margins[places] = quantiles * np.sqrt(own + added)
            if not problem.system.arrays()[3][: problem.features].all():
                margins[unseen.undetermined(problem.system, deviations, distances)] = np.inf
        return margins

    def _fill_unseen(self, rows: Floats) -> tuple[Any, Floats, Floats] | None:
        """The rows with an unseen category, if any, and Σv and Σv²/df of its effects' variances."""
        categories, state = self.categories, self.problem.state
        if categories is None or not (found := categories.fill_rows(state, rows)).any():
            return None
        places = np.flatnonzero(found.any(axis=1))
        added, uncertainty = np.zeros((2, len(rows)))
        for group in np.flatnonzero(found.any(axis=0)).tolist():
            new = found[:, group]
            variance, df = unseen.effect_variance(categories, group, state, self.coef, rows[new])
            added[new] += variance
            uncertainty[new] += variance**2 / df
        return places, added[places], uncertainty[places]

    @cached_property
    def _loadings(self) -> tuple[Floats, Floats]:
        """Each coefficient as a whitened row, and how many times it holds the fit at the means."""
        rows = self._whitener
        if not self.problem.solver.fit_intercept:
            return rows, np.zeros(len(rows))
        origin = self._deviations(np.zeros((1, len(rows))))
        return np.vstack([origin @ rows, rows]), np.append(1.0, np.zeros(len(rows)))

    def _covariance(self, aliased: Any) -> Floats:
        """The textbook covariance of the intercept and the slopes."""
        has_intercept = self.problem.solver.fit_intercept
        if self.penalised or math.isnan(self.sigma2):
            return np.full((len(self.coef) + has_intercept,) * 2, np.nan)
        rows, levels = self._loadings
        if self._sandwich is None:
            cov = rows @ rows.T + np.outer(levels, levels / self.problem.state.weight)
        else:
            cov = self._sandwich.covariance(rows, levels)
        lost = has_intercept + np.flatnonzero(aliased)
        cov[lost, :] = cov[:, lost] = np.nan
        return self.sigma2 * cov

    def _wald(self, system: Factor, centred: bool) -> float:
        """What stands for the explained sum of squares in the F test, under a half-life."""
        problem, (pivots, upper) = self.problem, system.arrays()[3:]
        kept = np.flatnonzero(pivots[: problem.features])
        slopes = np.sqrt(pivots[kept]) * upper[kept, problem.features + problem.target]
        root = _inverse_root(system, problem.features)
        return Sandwich.of(problem.state, root, centred).wald(slopes)

    def summary(
        self, names: list[Any], cov: str = "auto", level: float = 0.95, sequential: bool = False
    ) -> Summary:
        if cov not in ("auto", "classical", "robust"):
            raise ValueError(
                f"cov is {cov!r}; expected 'auto', 'classical' or 'robust', or 'cluster' on a "
                f"model with keys"
            )
        if self.problem.solver.positive and not self.penalised:
            return nonnegative.summary(self, names, cov, level, sequential)
        return self._against_baselines(names, cov).with_level(level, sequential)

    def _against_baselines(self, names: list[Any], cov: str) -> Summary:
        if self.penalised or not self.baselines:
            return self._with_errors(self._statistics(names), cov)
        state, features = self.problem.state, self.problem.features
        columns = baselines_last(state.size, features, self.baselines)
        problem, order = replace(self.problem, state=state.select(columns)), columns[:features]
        history = self.history and self.history.select(columns)
        fit = replace(self, problem=problem, coef=self.coef[order], history=history)
        statistics = fit._with_errors(fit._statistics([names[j] for j in order]), cov)
        return statistics.with_baselines(names, [names[j] for j in self.baselines])

    def _with_errors(self, textbook: Summary, cov: str) -> Summary:
        """`textbook`, with the errors that `cov` asks for and the reason for them."""
        history = self.history
        if history is not None and history.learner.clock.forgets and textbook.n > 0:
            textbook = replace(textbook, turnover=max(history.learner.rows / textbook.n, 1.0))
        if np.isnan(textbook.stderr).all():
            return textbook
        if reason := self._reason_for_textbook(cov):
            return replace(textbook, cov_reason=reason)
        assert history is not None
        transform, (rows, levels) = self._transform, self._loadings
        if self.problem.solver.fit_intercept:
            rows = np.column_stack([levels / math.sqrt(self.problem.state.weight), rows])
        sums, feedback = history.sums(transform), Feedback.of(history, transform)
        # A window has lost the earlier rows of the fits that judged its own.
        if feedback is not None and not history.learner.clock.window:
            feedback.remove_drift(sums)
        segmented = Segmented.of(sums, rows, self.sigma2)
        if segmented is None:
            return replace(textbook, cov_reason="too few segments of the stream are known")
        grouped = segmented.grouped
        reason = f"as asked, from {len(grouped)} segments of the stream"
        if cov == "auto":
            found = segmented.contradiction(1.0 if feedback is None else feedback.inflation(rows))
            if found is None:
                reason = f"{len(segmented)} segments of the stream do not contradict them"
                return replace(textbook, cov_reason=reason)
            reason = (
                f"the rows are autocorrelated or unequal in variance, as the stream's segments "
                f"show {math.sqrt(found.ratio):.3g} times the textbook error for "
                f"{textbook.names[found.coefficient]!r}"
            )
        whitened = grouped.jackknife()
        if feedback is not None:
            whitened = feedback.applied_to(whitened)
        df = np.minimum(grouped.df, self.df_resid)
        return textbook.with_covariance(rows @ whitened @ rows.T, df, "robust", reason)

    def _reason_for_textbook(self, cov: str) -> str | None:
        if cov == "classical":
            return "as asked, for independent rows of equal variance"
        if self.history is None:
            return "the fit has no segments of its stream"
        if obstacle := self.history.obstacle:
            return obstacle
        if cov == "auto" and self.df_resid < FEWEST_CHECKED_ROWS:
            return "there are too few rows to check them by"
        state = self.problem.state
        rounding = ROUNDINGS * state.noise() @ np.abs(self._transform[:-1, -1])
        return "the fit is exact" if self.rss <= state.weight * rounding**2 else None

    @cached_property
    def _transform(self) -> Floats:
        """What turns a row's [z − m, 1] into its whitened design and its residual."""
        problem, state = self.problem, self.problem.state
        transform = np.zeros((state.size + 1, self._whitener.shape[1] + 1))
        transform[: problem.features] = np.column_stack([self._whitener, -self.coef])
        transform[problem.features + problem.target, -1] = 1.0
        if not problem.solver.fit_intercept:
            transform[-1] = state.arrays()[0] @ transform[:-1]
            return transform
        level = np.zeros(state.size + 1)
        level[-1] = 1 / math.sqrt(state.weight)
        return np.column_stack([level, transform])

    def _statistics(self, names: list[Any]) -> Summary:
        """The textbook summary, whose tests and intervals `with_level` has yet to fill in."""
        problem, state = self.problem, self.problem.state
        features, has_intercept = problem.features, problem.solver.fit_intercept
        centred = state.duplicate()
        centred.clean()
        spread, pivots = centred.arrays()[2:4]
        aliased = problem.A.diagonal() == 0
        rank = int((~aliased).sum()) + (has_intercept and state.count > 0)
        # With no intercept the features may still span a constant, as a full set of dummies does.
        has_constant = bool(rank > np.count_nonzero(pivots[:features]))
        about_zero = float(np.square(problem.b).sum()) + problem.floor
        total = _sum_of_squares(centred, features + problem.target) if has_constant else about_zero

        n, spare, df_model = problem.rows, self.df_resid, self.parameters - has_constant
        coef = np.concatenate([[self.intercept], self.coef]) if has_intercept else self.coef
        cov = self._covariance(aliased)
        stderr = np.sqrt(cov.diagonal())
        with np.errstate(all="ignore"):
            t = coef / stderr
            slopes_t = t[has_intercept:]
            unexplained = (
                np.float64(self.rss) / total if total > 0 else np.float64(0 if n else np.nan)
            )
            explained = total - self.rss
            if has_intercept and not self.penalised:
                explained = float(np.square(problem.b).sum())
            tested = not (self.penalised or math.isnan(self.sigma2))
            if tested and state.squared is not None:
                explained = self._wald(centred if has_constant else problem.system, has_constant)
            f = explained / np.float64(df_model) / self.sigma2 if tested else np.nan
            log_weight = state.log_weight / np.float64(state.count)
            loglik = -n / 2 * (np.log(2 * np.pi * self.sigma2_mle) + 1 - log_weight)
            if self.huber is not None:
                loglik = np.nan
            vif = spread[:features] * np.square(_inverse_root(centred, features)).sum(axis=1)
            return Summary(
                names=["intercept"] * has_intercept + list(names),
                coef=coef,
                stderr=stderr,
                t=t,
                p=np.full(len(coef), np.nan),
                ci=np.full((len(coef), 2), np.nan),
                vif=np.where(pivots[:features] > 0, vif, np.inf),
                partial_corr=np.sign(slopes_t) / np.sqrt(1 + spare / slopes_t**2),
                aliased=[name for name, lost in zip(names, aliased, strict=True) if lost],
                n=n,
                rank=rank,
                df_resid=spare,
                rss=self.rss,
                sigma2=self.sigma2,
                sigma2_mle=self.sigma2_mle,
                r2=float(1 - unexplained),
                adj_r2=float(1 - unexplained * (n - has_constant) / spare) if spare > 0 else np.nan,
                f=float(f),
                f_p=np.nan,
                loglik=float(loglik),
                aic=float(2 * self.parameters - 2 * loglik),
                bic=float(np.log(n) * self.parameters - 2 * loglik),
                l1=self.l1,
                l2=self.l2,
                robust=self.huber is not None,
                cov=cov,
                df=np.full(len(coef), spare),
                df_model=df_model,
            )


def _sum_of_squares(factor: Factor, column: int) -> float:
    pivots, upper = factor.arrays()[3:]
    return float(pivots @ np.square(upper[:, column]))


def _inverse_root(factor: Factor, features: int) -> Floats:
    """R with R·Rᵀ the inverse scatter of the features that are not aliased."""
    inverse = np.empty((factor.size, factor.size))
    blocks.invert(factor, inverse)
    pivots = factor.arrays()[3][:features]
    kept = np.flatnonzero(pivots)
    return inverse[:features, kept] / np.sqrt(pivots[kept])


t_quantile = FixedTest().radius

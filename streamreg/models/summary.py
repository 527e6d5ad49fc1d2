"""The statistics of a fit, and their table for a terminal or a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from streamreg.models import hypotheses
from streamreg.models.hypotheses import FixedTest, Hypothesis, SequentialTest
from streamreg.table import Floats

TITLES = {"classical": "Textbook", "robust": "Robust", "cluster": "Clustered"}


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The in-sample statistics of one target's fit. What does not hold for the fit is NaN.

    `names`, `coef`, `stderr`, `t`, `p`, `ci`, `df` and `cov` start with the intercept, if there is
    one. `vif` and `partial_corr` have one entry for each feature.
    """

    names: list[Any]
    coef: Floats
    stderr: Floats
    t: Floats
    p: Floats
    ci: Floats
    vif: Floats
    partial_corr: Floats
    aliased: list[Any]
    """The features that are combinations of earlier ones, but for the baselines."""
    n: float
    """The rows remembered; under a half-life, their effective number."""
    rank: int
    """Of the design, with the intercept."""
    df_resid: float
    rss: float
    sigma2: float
    sigma2_mle: float
    r2: float
    adj_r2: float
    f: float
    f_p: float
    loglik: float
    aic: float
    bic: float
    l1: float
    l2: float
    """The penalties in force, as numbers even where they are `"auto"`."""
    robust: bool
    """Whether the fit has Huber's weights. `cov_type` says whether the errors are robust."""
    cov: Floats
    df: Floats
    """The degrees of freedom of each coefficient's t."""
    df_model: float
    """How many restrictions `f` tests."""
    cov_type: str = "classical"
    cov_reason: str = ""
    level: float = 0.95
    sequential: bool = False
    turnover: float = 1.0
    """For a model that forgets, the rows that it has learned over `n`."""
    positive: bool = False
    """Whether the slopes may not be negative. Their intervals then end at 0."""
    baselines: list[Any] = field(default_factory=list)
    """The categories, and their products, that have the coefficient 0 by definition."""
    absorbed: int = 0
    """With fixed effects, the number of keys. `within_r2` is the R² about their own means."""
    within_r2: float = float("nan")

    def with_covariance(self, cov: Floats, df: Any, cov_type: str, reason: str) -> Self:
        """This summary with the errors and tests of another covariance matrix of `coef`.

        `df` is one number, or one for each coefficient. One without an error now still has none.
        """
        known = ~np.isnan(self.stderr)
        changed = replace(
            self,
            cov=np.where(known & known[:, None], cov, np.nan),
            df=np.full(len(known), df, dtype=float),
            cov_type=cov_type,
            cov_reason=reason,
        )
        slopes = np.eye(len(known))[known][self._slopes_from :]
        f = np.nan
        # Where the features span a constant, no set of coefficients makes the F test.
        if len(slopes) and len(slopes) == self.df_model:
            f = changed._joint(slopes, 0.0)[0]
        return replace(changed, f=f).with_level(self.level, self.sequential)

    def with_level(self, level: float, sequential: bool) -> Self:
        """This summary with the errors, tests and intervals that follow from `cov`."""
        hypotheses.check_level(level)
        changed = replace(self, level=float(level), sequential=bool(sequential))
        test, slopes = changed._test, ~np.isnan(self.cov.diagonal())
        slopes[: self._slopes_from] = False
        with np.errstate(all="ignore"):
            stderr = np.sqrt(self.cov.diagonal())
            t, margin = self.coef / stderr, test.radius(level, self.df) * stderr
            ci = np.column_stack([self.coef - margin, self.coef + margin])
            if self.positive:
                ci[self._slopes_from :] = np.maximum(ci[self._slopes_from :], 0.0)
            joint_df = self._joint_df(slopes, self.df_model)[0]
            return replace(
                changed,
                stderr=stderr,
                t=t,
                p=test.p_value(t * t, 1, self.df),
                ci=ci,
                f_p=float(test.p_value(self.f, self.df_model, joint_df)),
            )

    def test(self, contrast: Any, value: Any = 0.0) -> Hypothesis:
        """Test that a combination of the coefficients equals `value`, or that several do at once.

        `contrast` is a name, a dict of weights such as `{"a": 1, "b": -1}`, a vector in the order
        of `names`, or a list of any of these.
        """
        weights = hypotheses.contrast_weights(contrast, self.names)
        matrix = np.atleast_2d(weights)
        if np.shape(value) not in ((), (len(matrix),)):
            raise ValueError(f"value is {value!r}; expected a number, or {len(matrix)} of them")
        used, baselines = matrix.any(axis=0), set(self.baselines)
        for j in np.flatnonzero(used & np.isnan(self.stderr)):
            if self.names[j] not in baselines:
                raise ValueError(
                    f"{self.names[j]!r} has no standard error to test it by: it is aliased, the "
                    f"fit is penalised, or there are too few rows"
                )
        f, restrictions, df = self._joint(matrix, value)
        if not df > 0:
            raise ValueError(
                f"robust errors have too few degrees of freedom for {restrictions} restrictions "
                f"at once; test fewer"
            )
        estimate, own_df = matrix @ self.coef, np.where(matrix != 0, self.df, np.inf).min(axis=1)
        with np.errstate(all="ignore"):
            stderr = np.sqrt(self._covariance_of(matrix).diagonal())
            margin = self._test.radius(self.level, own_df) * stderr
            ci = np.column_stack([estimate - margin, estimate + margin])
            p = float(self._test.p_value(f, restrictions, df))
            t = (estimate - value) / stderr
        joint = float(f), p, (restrictions, df)
        if weights.ndim == 1:
            return Hypothesis(estimate.item(), stderr.item(), t.item(), ci[0], *joint)
        return Hypothesis(estimate, stderr, t, ci, *joint)

    def to_frame(self, backend: str = "polars") -> Any:
        """A row for each coefficient, as a polars frame, or a `"pandas"` or `"pyarrow"` one."""
        import narwhals as nw

        columns = {"name": np.array(list(map(str, self.names)), dtype=str), "coef": self.coef}
        columns |= {"stderr": self.stderr, "t": self.t, "p": self.p}
        columns |= {"low": self.ci[:, 0], "high": self.ci[:, 1], "df": self.df}
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]

    @property
    def _test(self) -> FixedTest | SequentialTest:
        if not self.sequential:
            return FixedTest()
        return SequentialTest(self.n, self.turnover, self.cov_type == "robust")

    def _covariance_of(self, matrix: Floats) -> Floats:
        return matrix @ np.where(np.isnan(self.cov), 0.0, self.cov) @ matrix.T

    def _joint(self, matrix: Floats, value: Any) -> tuple[float, int, float]:
        """F and its two degrees of freedom."""
        statistic, rank = hypotheses.wald(matrix @ self.coef - value, self._covariance_of(matrix))
        df, scale = self._joint_df(matrix.any(axis=0), rank)
        return statistic * scale / rank if df > 0 else np.nan, int(rank), df

    def _joint_df(self, used: Any, restrictions: float) -> tuple[float, float]:
        """The denominator's degrees of freedom, and the factor that gives F that distribution."""
        df = float(self.df[used].min() if used.any() else self.df_resid)
        if self.cov_type != "robust":
            return df, 1.0
        # Hotelling's T², as the whole matrix is estimated from few segments.
        return df - restrictions + 1, (df - restrictions + 1) / df

    def with_baselines(self, features: list[Any], candidates: list[Any]) -> Self:
        """This summary with its features in another order, and the aliased candidates marked."""
        first, aliased = self._slopes_from, set(self.aliased)
        places = {name: place for place, name in enumerate(self.names[first:])}
        slopes = [places[name] for name in features]
        rows = [*range(first), *(first + place for place in slopes)]
        baselines = [name for name in candidates if name in aliased]
        aliased.difference_update(baselines)
        by_coefficient = "coef", "stderr", "t", "p", "ci", "df"
        vif = self.vif.copy()
        vif[[places[name] for name in baselines]] = float("nan")
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in by_coefficient},
            cov=self.cov[np.ix_(rows, rows)],
            names=[*self.names[:first], *features],
            vif=vif[slopes],
            partial_corr=self.partial_corr[slopes],
            aliased=[name for name in features if name in aliased],
            baselines=baselines,
        )

    @property
    def _slopes_from(self) -> int:
        return len(self.names) - len(self.vif)

    @property
    def intercept(self) -> float:
        return float(self.coef[0]) if self._slopes_from else 0.0

    @property
    def weights(self) -> dict[Any, float]:
        """The partial regression coefficients, by name."""
        first = self._slopes_from
        return dict(zip(self.names[first:], self.coef[first:].tolist(), strict=True))

    def _table(self, number: Callable[[float, int, float], str] | None = None) -> list[list[str]]:
        """`number` writes a value to so many digits, given its standard error or else NaN."""
        number = number or (lambda value, digits, _: _number(value, digits))
        gap = [float("nan")] * self._slopes_from
        low, high = (f"{50 + side * self.level:.10g}%" for side in (-50, 50))
        columns: dict[str, Any] = {"coef": self.coef}
        if not (self.l1 or self.l2):
            columns |= {"stderr": self.stderr, "t": self.t, "p": self.p}
            columns |= {low: self.ci[:, 0], high: self.ci[:, 1]}
            columns["partial r"] = [*gap, *self.partial_corr]
        columns["VIF"] = [*gap, *self.vif]
        digits = [6 if title in ("coef", low, high) else 3 for title in columns]
        errors = np.where(np.equal(digits, 6), self.stderr[:, None], np.nan)
        rows = zip(self.names, errors, *columns.values(), strict=True)
        table = [[_printable(name), *map(number, r, digits, error)] for name, error, *r in rows]
        baselines = set(self.baselines)
        for name, cells in zip(self.names, table, strict=True):
            if name in baselines:
                cells[2] = "baseline"
        return [["", *columns], *table]

    def _measures(self) -> list[dict[str, float]]:
        return [
            {"n": self.n, "rank": self.rank, "R²": self.r2, "adjusted R²": self.adj_r2},
            {"RSS": self.rss, "σ²": self.sigma2, "σ² (ML)": self.sigma2_mle},
            {"F": self.f, "p of F": self.f_p},
            {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic},
        ]

    def _notes(self) -> list[str]:
        lines = [
            "   ".join(f"{title} {_number(v, 6)}" for title, v in group.items() if v == v)
            for group in self._measures()
        ]
        return [*filter(None, lines), *self._remarks()]

    def _remarks(self) -> list[str]:
        notes = []
        if self.absorbed:
            notes.append(
                f"Fixed effects of {self.absorbed:,} keys, whose mean is the intercept: "
                f"within R² {_number(self.within_r2, 6)}."
            )
        if self.aliased:
            names = ", ".join(map(_printable, self.aliased))
            earlier = "the keys and earlier columns" if self.absorbed else "earlier columns"
            notes.append(f"Aliased, as combinations of {earlier}: {names}")
        if self.l1 or self.l2:
            notes.append(
                f"Penalised (l1 {self.l1:.6g}, l2 {self.l2:.6g}): the coefficients are biased, "
                f"so the usual tests do not hold."
            )
        elif self.cov_reason:
            title = TITLES[self.cov_type]
            notes.append(f"{title} standard errors ({self.cov_type}): {self.cov_reason}.")
        if self.positive:
            notes.append("Non-negative slopes: the errors and F are those of a fit with no bound.")
        if self.sequential:
            notes.append("Sequential p-values and intervals: they hold however often you look.")
        if self.robust:
            notes.append("Huber weights: standard errors and tests are approximate.")
        return notes

    def __repr__(self) -> str:
        return "\n".join([aligned(self._table()), "", *self._notes()])

    def _repr_html_(self) -> str:
        titles, *rows = ([html.escape(cell) for cell in row] for row in self._table())
        head = "".join(f"<th>{title}</th>" for title in titles)
        body = "".join(
            f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        notes = "<br>".join(map(html.escape, self._notes()))
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{notes}</p>"


def aligned(cells: list[list[str]]) -> str:
    """As lines of text, with the first column to the left and the others to the right."""
    if not cells:
        return ""
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, row, rest)]) for name, *row in cells)
    return "\n".join(map(str.rstrip, lines))


def _number(value: float, digits: int) -> str:
    if value != value:
        return ""
    return f"{value:.0f}" if abs(value) < 1e15 and value % 1 == 0 else f"{value:.{digits}g}"


def _printable(name: Any) -> str:
    """A name without the control characters that a terminal would act on."""
    text = str(name)
    return text if text.isprintable() else repr(text)

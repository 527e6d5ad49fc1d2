"""The statistics of a fit, and their table for a terminal or a notebook."""

from __future__ import annotations

import html
from dataclasses import dataclass, field, replace
from typing import Any, Self

from streamreg.table import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The in-sample statistics of one target's fit. What does not hold for the fit is NaN.

    `names`, `coef`, `stderr`, `t`, `p` and `ci` (95%) start with the intercept, if there is one.
    `vif` and `partial_corr` have one entry for each feature.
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
    baselines: list[Any] = field(default_factory=list)
    """The categories, and their products, that have the coefficient 0 by definition."""

    def with_baselines(self, features: list[Any], candidates: list[Any]) -> Self:
        """This summary with its features in another order, and the aliased candidates marked."""
        first, aliased = self._slopes_from, set(self.aliased)
        places = {name: place for place, name in enumerate(self.names[first:])}
        slopes = [places[name] for name in features]
        rows = [*range(first), *(first + place for place in slopes)]
        baselines = [name for name in candidates if name in aliased]
        aliased.difference_update(baselines)
        vif = self.vif.copy()
        vif[[places[name] for name in baselines]] = float("nan")
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in ("coef", "stderr", "t", "p", "ci")},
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

    def _table(self) -> list[list[str]]:
        gap = [float("nan")] * self._slopes_from
        columns: dict[str, Any] = {"coef": self.coef}
        if not (self.l1 or self.l2):
            columns |= {"stderr": self.stderr, "t": self.t, "p": self.p}
            columns |= {"2.5%": self.ci[:, 0], "97.5%": self.ci[:, 1]}
            columns["partial r"] = [*gap, *self.partial_corr]
        columns["VIF"] = [*gap, *self.vif]
        digits = [6 if title in ("coef", "2.5%", "97.5%") else 3 for title in columns]
        rows = zip(self.names, *columns.values(), strict=True)
        table = [[_printable(name), *map(_number, r, digits)] for name, *r in rows]
        baselines = set(self.baselines)
        for name, cells in zip(self.names, table, strict=True):
            if name in baselines:
                cells[2] = "baseline"
        return [["", *columns], *table]

    def _notes(self) -> list[str]:
        groups = [
            {"n": self.n, "rank": self.rank, "R²": self.r2, "adjusted R²": self.adj_r2},
            {"RSS": self.rss, "σ²": self.sigma2, "σ² (ML)": self.sigma2_mle},
            {"F": self.f, "p of F": self.f_p},
            {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic},
        ]
        notes = [
            "   ".join(f"{title} {_number(v, 6)}" for title, v in group.items() if v == v)
            for group in groups
        ]
        if self.aliased:
            names = ", ".join(map(_printable, self.aliased))
            notes.append(f"Aliased, as combinations of earlier columns: {names}")
        if self.l1 or self.l2:
            notes.append(
                f"Penalised (l1 {self.l1:.6g}, l2 {self.l2:.6g}): the coefficients are biased, "
                f"so the usual tests do not hold."
            )
        if self.robust:
            notes.append("Huber weights: standard errors and tests are approximate.")
        return [note for note in notes if note]

    def __repr__(self) -> str:
        table = self._table()
        first, *rest = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, rest)]).rstrip()
            for name, *cells in table
        ]
        return "\n".join([*lines, "", *self._notes()])

    def _repr_html_(self) -> str:
        titles, *rows = ([html.escape(cell) for cell in row] for row in self._table())
        head = "".join(f"<th>{title}</th>" for title in titles)
        body = "".join(
            f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        notes = "<br>".join(map(html.escape, self._notes()))
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{notes}</p>"


def _number(value: float, digits: int) -> str:
    if value != value:
        return ""
    return f"{value:.0f}" if abs(value) < 1e15 and value % 1 == 0 else f"{value:.{digits}g}"


def _printable(name: Any) -> str:
    """A name without the control characters that a terminal would act on."""
    text = str(name)
    return text if text.isprintable() else repr(text)

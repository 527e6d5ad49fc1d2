"""What is learned for each lead, or distance ahead: a correction to the baseline, and its error."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamreg.kernels.forecast.recent import LAG_TERMS, SPREAD_TERMS
from streamreg.kernels.forecast.ridges import add_rows, empty_states, solve_each
from streamreg.table import Floats

# Past this lead, one regression serves the few nearest leads.
_OWN_LEADS, _GROWTH = 48, 1.05
_GOLDEN = (math.sqrt(5) - 1) / 2
_HOURS = 24
# The levels whose quantiles are tracked. A rarer miss moves its quantile further.
_LEVELS = np.array([0.2, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99, 0.997, 0.999])
_STEPS = 0.02 / (1 - _LEVELS) ** 0.3
_HOUR_STEP = 0.06
_TAILS = -np.log1p(-np.append(0.0, _LEVELS))
# Errors past this many deviations get less weight.
_HUBER = 3.0


def leads_to(horizon: int) -> Floats:
    """The leads that have regressions of their own."""
    leads = list(range(1, min(horizon, _OWN_LEADS) + 1))
    while leads[-1] < horizon:
        leads.append(min(math.ceil(leads[-1] * _GROWTH), horizon))
    return np.array(leads, float)


class Forecasts(NamedTuple):
    """Some forecasts, with what they were made of."""

    lead: Any
    """The index of each one's lead."""
    hour: Any
    baseline: Floats
    lags: Floats
    spreads: Floats
    mean: Floats
    raw_scale: Floats
    """The expected size of the error, before its hour's factor."""
    scale: Floats
    quantiles: Floats
    """Of the error over `scale`, at each level that is tracked."""
    floor: Floats
    """Zero, or −∞ once the target has been negative."""
    naive: Floats

    def take(self, rows: Any) -> Forecasts:
        return Forecasts(*(part[rows] for part in self))

    def bounds(self, level: float) -> tuple[Floats, Floats]:
        # Against −log(1 − level) a quantile is nearly a straight line through the origin.
        tail = -math.log1p(-level)
        above = min(int(_TAILS.searchsorted(tail)), len(_LEVELS))
        share = (tail - _TAILS[above - 1]) / (_TAILS[above] - _TAILS[above - 1])
        lower = self.quantiles[:, above - 2] if above > 1 else 0.0
        margin = self.scale * (lower + share * (self.quantiles[:, above - 1] - lower))
        return np.maximum(self.mean - margin, self.floor), self.mean + margin


@dataclass
class LeadsFit:
    """What each lead had learned at one moment, as a row of one `table`."""

    table: Floats

    def __post_init__(self) -> None:
        lags, hours = len(LAG_TERMS), len(LAG_TERMS) + SPREAD_TERMS
        self.lag_coef, self.spread_coef = self.table[:, :lags], self.table[:, lags:hours]
        self.hour_factors = self.table[:, hours : hours + _HOURS]
        self.quantiles = self.table[:, hours + _HOURS :]


@dataclass
class Leads:
    """Both regressions learn from forecasts as they were issued, never from a later fit's.

    An interval is the expected size of the error times a quantile, which follows the misses of
    the issued intervals by quantile tracking (Angelopoulos, Candès and Tibshirani 2023).
    """

    leads: Floats
    lag_states: Floats
    spread_states: Floats
    variances: Floats
    """Of the recent errors, and how many there have been."""
    hour_sums: Floats
    """For each lead and hour of the day: the errors over their raw scales, their number, and the
    misses of the 95% intervals beyond their share."""
    quantiles: Floats

    @staticmethod
    def start(horizon: int) -> Leads:
        leads = leads_to(horizon)
        return Leads(
            leads,
            empty_states(len(leads), len(LAG_TERMS) + 1),
            empty_states(len(leads), SPREAD_TERMS + 1),
            np.zeros((2, len(leads))),
            np.zeros((3, len(leads), _HOURS)),
            # The first guess is Laplace noise, in mean absolute errors.
            np.tile(_TAILS[1:], (len(leads), 1)),
        )

    def distances(self, slots: Floats) -> Floats:
        """For each slot and lead, the distance to learn from. Those that share a lead take turns.

        Multiples of the golden ratio spread the turns evenly, and keep step with no season.
        """
        shared = np.diff(self.leads, prepend=0.0)
        return np.asarray(self.leads - np.floor((slots * _GOLDEN % 1)[:, None] * shared))

    def learn(
        self, issued: Forecasts, y: Floats, steps: int, season: int, half_life: float
    ) -> None:
        """Take the outcomes `y` of the forecasts for some `steps`."""
        lead, errors, count = issued.lead, np.abs(y - issued.mean), len(self.leads)
        decay = 0.5 ** (steps / half_life)
        rows, (variances, seen) = np.bincount(lead, minlength=count), self.variances
        seen += rows
        squares = np.bincount(lead, errors**2, count)
        variances += (squares - rows * variances) / np.maximum(
            np.minimum(seen, 4 * season + rows), 1
        )
        # Rows are scaled by the errors of their time, or the poor first fits would count for ever.
        deviation = (np.sqrt(variances)[lead] + 1e-6 * issued.spreads[:, 0] + 1e-150)[:, None]
        left = y - issued.baseline - self._prior()[lead] * issued.lags[:, 0]
        weights = np.minimum(_HUBER * deviation[:, 0] / (errors + 1e-300), 1.0)
        scaled = np.column_stack([issued.lags, left]) / deviation
        add_rows(self.lag_states, decay, lead, scaled, weights)
        # An exact forecast, as of a closed shop, would be inside any interval.
        told = errors > 1e-9 * issued.spreads[:, 0]
        self._learn_spreads(issued.take(told), errors[told], decay)

    def _learn_spreads(self, issued: Forecasts, errors: Floats, decay: float) -> None:
        lead, usual = issued.lead, issued.spreads[:, 0]
        unit = (issued.raw_scale + usual) / 2
        capped = np.minimum(errors, 10 * np.maximum(issued.raw_scale, unit))
        rows = np.column_stack([issued.spreads, capped - usual]) / unit[:, None]
        add_rows(self.spread_states, decay, lead, rows, np.ones(len(rows)))
        self.hour_sums *= decay
        np.add.at(self.hour_sums[0], (lead, issued.hour), np.minimum(errors / issued.raw_scale, 10))
        np.add.at(self.hour_sums[1], (lead, issued.hour), 1.0)
        missed = errors[:, None] > issued.scale[:, None] * issued.quantiles
        np.add.at(self.hour_sums[2], (lead, issued.hour), missed[:, _LEVELS == 0.95][:, 0] - 0.05)
        moves = (lead == np.arange(len(self.leads))[:, None]) @ (missed - (1 - _LEVELS))
        # A miss is answered a lead later, so full steps would overshoot.
        pace = np.maximum(np.sqrt(400 / (self.variances[1] + 40)), 1.0) * 20 / (40 + self.leads)
        moved = self.quantiles * np.exp(np.minimum(pace[:, None] * _STEPS * moves, 0.5))
        self.quantiles = np.clip(moved, 1e-4, 1e6)

    def fit(self) -> LeadsFit:
        count = len(self.leads)
        lag_coef, spread_coef = np.zeros((count, len(LAG_TERMS))), np.zeros((count, SPREAD_TERMS))
        # Errors that overlap in time tell less, so a longer lead takes a stronger penalty.
        solve_each(self.lag_states, 2.5, 9.0, np.sqrt(self.leads), lag_coef)
        solve_each(self.spread_states, 2.0, 2.0, np.sqrt(self.leads), spread_coef)
        lag_coef[:, 0] += self._prior()
        spread_coef[:, 0] += 1.0
        sums, counts, misses = self.hour_sums
        overall = (sums.sum(axis=1, keepdims=True) + 10) / (counts.sum(axis=1, keepdims=True) + 10)
        factors = (sums / overall + 10) / (counts + 10)
        # An hour with rare large errors, such as a rush hour, needs more than its mean error says.
        factors *= np.exp(np.clip(_HOUR_STEP * misses, -0.3, 1.0))
        return LeadsFit(np.hstack([lag_coef, spread_coef, factors, np.sort(self.quantiles)]))

    def _prior(self) -> Floats:
        """Until the rows say otherwise, this share of the last error is taken to last."""
        return 0.6 * 0.9 ** (self.leads - 1)

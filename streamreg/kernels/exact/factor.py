"""The one state behind every exact fit: weighted means and a factored scatter matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, log, sqrt

    from streamreg.kernels.base.vectors import (
        LINE,
        aligned_zeros,
        clear,
        copy,
        dot,
        doubles,
        indices,
    )
    from streamreg.kernels.exact.squared import SquaredMoments

    # The .pxd has these names for the compiler.
    TOTALS = 7  # how many numbers `write_totals` writes
    NARROW = 24  # up to this size a factor is worked on in pairs of numbers, and then in lines

if TYPE_CHECKING:
    from collections.abc import Sequence

    from streamreg.kernels.base.pointers import Doubles, Indices
    from streamreg.table import Floats

NOISE = 4 * 2.220446049250313e-16
# A sum of squares under this counts as none, which keeps subnormal numbers out of the pivots.
TINY = 1e-200
# Only a pivot under this share of its column's spread is worth comparing with the noise floor.
WEAK = 1e-6
# A rotation whose c is under this has a row that dwarfs all the earlier ones.
SWAMPED = 1e-30
# Removing a row cancels digits, so it adds as much rounding error as this many additions.
DOWNDATE_CHURN = 16.0
# False pivots are dropped after this many roundings, before the drift of U can feed them.
AUDIT_CHURN = 65536.0
AUDITS_PER_CHURN = 1 / AUDIT_CHURN
# Up to this length a product of rows is quicker than a call.
SHORT_ROW = 16


def stride_of(size: int) -> int:
    """Rows are padded with zeros, so that a rotation always works on whole pairs or lines."""
    return size + (-size & (1 if size <= NARROW else LINE - 1))


def factor_length(size: int) -> int:
    return (stride_of(size) + 6) * stride_of(size) + 1


class Factor:
    """Means m and the scatter Σ w(z − m)(z − m)ᵀ = UᵀDU of rows z, with U unit upper triangular.

    A row costs O(size²), by square-root-free Givens rotations (Gentleman 1973). The pivot D[j] is
    what remains of column j's sum of squares after regressing it on the earlier columns. It is
    exactly zero, with an empty row of U, while that column is a combination of them.

    `count` and `count2` sum the rows' decay factors and their squares. `tick` is the moment to
    which a `Clock` has decayed the state. For the noise floor, `churn` counts roundings, and `bulk`
    is the weight of all rows but the heaviest, which alone would leave no scatter to round.
    Under a half-life, `squared` has the same rows' moments under their squared decay factors.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.stride = stride_of(size)
        stride, length = self.stride, factor_length(size)
        self.data = np.zeros(length) if size <= NARROW else aligned_zeros(length)
        self.mean = doubles(self.data)
        self.carry = self.mean + stride
        self.spread = self.carry + stride
        self.pivots = self.spread + stride
        self.upper = self.pivots + stride
        self.entries = self.upper + stride * stride
        self.scratch = self.entries + stride
        self.fading = False
        self.squared: SquaredMoments | None = None
        self.met_noise = False
        self.strong = 0
        self.explained = 0.0
        self.tick = 0.0
        self.reset()

    def reset(self) -> None:
        self.weight = self.bulk = self.count = self.count2 = self.churn = self.log_weight = 0.0
        clear(self.mean, (self.size + 4) * self.stride)
        for j in range(self.size):
            self.upper[j * self.stride + j] = 1.0
        if self.squared is not None:
            self.squared.reset()

    def start_fading(self) -> None:
        """Prepare for a half-life, before the first row."""
        self.fading = True
        if self.squared is None:
            self.squared = SquaredMoments(self.size)

    def arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Views of the means, their low-order parts, the sums of squares, D and U."""
        rows = self.data[: (self.size + 4) * self.stride].reshape(self.size + 4, self.stride)
        rows = rows[:, : self.size]
        return rows[0], rows[1], rows[2], rows[3], rows[4:]

    def get_state(self) -> dict[str, Any]:
        totals = np.empty(TOTALS)
        self.write_totals(doubles(totals))
        squared = None if self.squared is None else self.squared.data.copy()
        return {"totals": totals.tolist(), "rows": np.vstack(self.arrays()), "squared": squared}

    @staticmethod
    def from_state(state: dict[str, Any]) -> Factor:
        rows = state["rows"]
        if rows.ndim != 2 or len(rows) != rows.shape[1] + 4:
            raise ValueError(f"the saved state has shape {rows.shape}")
        factor = Factor(rows.shape[1])
        for view, saved in zip(factor.arrays(), [*rows[:4], rows[4:]], strict=True):
            view[...] = saved
        totals = np.array(state["totals"], dtype=float).reshape(TOTALS)
        factor.read_totals(doubles(totals))
        if state["squared"] is not None:
            factor.start_fading()
            assert factor.squared is not None
            factor.squared.data[:] = state["squared"]
        return factor

    def write_totals(self, out: Doubles) -> None:
        out[0], out[1], out[2], out[3] = self.weight, self.bulk, self.count, self.count2
        out[4], out[5], out[6] = self.churn, self.log_weight, self.tick

    def read_totals(self, saved: Doubles) -> None:
        self.weight, self.bulk, self.count, self.count2 = saved[0], saved[1], saved[2], saved[3]
        self.churn, self.log_weight, self.tick = saved[4], saved[5], saved[6]

    def assign(self, other: Factor) -> None:
        """Become a copy of `other`, which has the same size."""
        if other.squared is None:
            self.squared = None
        else:
            if self.squared is None:
                self.squared = SquaredMoments(self.size)
            self.squared.assign(other.squared)
        self.assign_scatter(other)

    def assign_scatter(self, other: Factor) -> None:
        """`assign`, but for `squared`, which coefficients do not need."""
        self.assign_totals(other)
        copy(self.mean, other.mean, (self.size + 4) * self.stride)

    def assign_totals(self, other: Factor) -> None:
        self.weight, self.count, self.count2 = other.weight, other.count, other.count2
        self.churn, self.log_weight, self.tick = other.churn, other.log_weight, other.tick
        self.bulk, self.fading = other.bulk, other.fading

    def duplicate(self) -> Factor:
        factor = Factor(self.size)
        factor.assign(self)
        return factor

    def select(self, columns: Sequence[int]) -> Factor:
        """The state of these columns in this order. Column −1 is one that was always zero."""
        chosen = np.array([*columns, -1], dtype=np.intp)
        if chosen.min() < -1 or chosen.max() >= self.size:
            raise IndexError(f"columns must lie within the state's {self.size}")
        factor = Factor(len(columns))
        factor.project(self, indices(chosen))
        if self.squared is not None:
            factor.squared = self.squared.select(chosen[: len(columns)])
        return factor

    def widened(self, place: int, count: int) -> Factor:
        """The state with so many columns that were always zero, before column `place`.

        It is this very factor, changed, if its padding has room. That costs only O(size).
        """
        squared = self.squared
        if squared is not None:
            columns = [*range(place), *[-1] * count, *range(place, self.size)]
            squared = squared.select(np.array(columns, dtype=np.intp))
        grown = self
        if self.size + count > self.stride:
            grown = Factor(self.size + count)
            grown.assign_totals(self)
            grown.size = self.size
            for i in range(4 + self.size):
                copy(grown.mean + i * grown.stride, self.mean + i * self.stride, self.size)
        grown.insert_zeros(place, count)
        grown.squared = squared
        return grown

    def insert_zeros(self, place: int, count: int) -> None:
        size, stride, upper = self.size, self.stride, self.upper
        for i in range(4 + size):
            row = self.mean + i * stride
            for k in range(size - 1, place - 1, -1):
                row[k + count] = row[k]
            clear(row + place, count)
        for i in range(size - 1, place - 1, -1):
            copy(upper + (i + count) * stride, upper + i * stride, stride)
        clear(upper + place * stride, count * stride)
        for j in range(place, place + count):
            upper[j * stride + j] = 1.0
        self.size += count

    def add(self, row: Doubles, weight: float, decay: float, target: int) -> None:
        """Take in a row that has already faded to `decay` times its weight.

        Leaves in `explained` what the earlier columns predicted of column `target`'s deviation.
        Whoever gives a target has just asked `has_false_pivot`, which need not be done twice.
        """
        if target and self.strong == self.size - 1:
            weak = self.fading and self.is_weak(self.strong)
        else:
            weak = self.fading and self.any_weak(self.strong if target else 0)
        delicate = weak and self.is_delicate()
        remaining = self.count_in(row, weight, decay)
        weight *= decay
        gain = 0.0
        if self.squared is not None:
            gain = self.squared.recentre(self.entries, weight * decay, weight / self.weight)
        self.rotate(0, remaining, max(remaining, self.bulk / self.count), target, weak)
        if self.squared is not None:
            # Last, so that it fills the time in which the rotations wait for their divisions.
            self.squared.add_scatter(gain, delicate)
        if self.met_noise:
            self.drop_false_pivots()

    def count_in(self, row: Doubles, weight: float, decay: float) -> float:
        """`add` up to the rotations, whose `entries` it leaves and whose weight it returns."""
        self.count += decay
        self.count2 += decay * decay
        self.met_noise = self.add_churn(decay)
        if weight != 1.0:
            self.log_weight += decay * log(weight)
        self.bulk = min(self.bulk + weight * decay, self.weight)
        return self.recentre(row, cython.NULL, weight * decay)

    def remove(self, row: Doubles, weight: float, decay: float) -> bool:
        """Undo `add`. False means that the state is ruined by cancellation and must be rebuilt."""
        if weight * decay >= self.weight:
            return False
        self.bulk *= 1 - weight * decay / self.weight
        self.count -= decay
        self.count2 -= decay * decay
        due = self.add_churn(DOWNDATE_CHURN * decay)
        if weight != 1.0:
            self.log_weight -= decay * log(weight)
        weight *= -decay
        remaining = self.recentre(row, cython.NULL, weight)
        if self.squared is not None:
            self.squared.add(self.entries, weight * decay, weight / self.weight, False)
        sound = self.rotate(0, remaining, 0.0, 0, False)
        if sound and due:
            self.drop_false_pivots()
        return sound

    def add_churn(self, roundings: float) -> bool:
        """True at each multiple of `AUDIT_CHURN`, when the false pivots are to be dropped."""
        before: int = cython.cast(cython.longlong, self.churn * AUDITS_PER_CHURN)
        self.churn += roundings
        return bool(cython.cast(cython.longlong, self.churn * AUDITS_PER_CHURN) > before)

    def recentre(self, point: Doubles, carry: Doubles, weight: float) -> float:
        """Move the means towards `point`. Leaves its deviation in `entries`; returns its weight."""
        if self.size > NARROW:
            return recentre_wide(cython.cast(cython.p_void, self), point, carry, weight)
        return self.move_means(point, carry, weight)

    def move_means(self, point: Doubles, carry: Doubles, weight: float) -> float:
        entries, mean, low, spread = self.entries, self.mean, self.carry, self.spread
        total = self.weight + weight
        share, old_share = weight / total, self.weight / total
        remaining = weight * old_share
        # In the pairs that a rotation loads, which would stall on two separate stores.
        for pair in range((self.size + 1) >> 1):
            k = 2 * pair
            p0, p1 = point[k], point[k + 1] if k + 1 < self.size else 0.0
            x0, x1 = (p0 - mean[k]) - low[k], (p1 - mean[k + 1]) - low[k + 1]
            if carry:
                x0, x1 = x0 + carry[k], x1 + carry[k + 1]
            s0, s1 = spread[k] + remaining * x0 * x0, spread[k + 1] + remaining * x1 * x1
            entries[k], entries[k + 1] = x0, x1
            spread[k], spread[k + 1] = s0, s1
        if share > 0.5:
            # Start from the heavier side: the lighter may be far off, and the deviation rounded.
            for k in range(self.size):
                mean[k] = point[k]
                low[k] = carry[k] if carry else 0.0
            share = -old_share
        self.shift_mean(share, entries)
        self.weight = total
        return remaining

    def shift_mean(self, share: float, deviation: Doubles) -> None:
        mean, low = self.mean, self.carry
        for k in range(self.size):
            step = share * deviation[k] + low[k]
            moved = mean[k] + step
            low[k] = step - (moved - mean[k])
            mean[k] = moved

    def rotate(
        self, first: int, weight: float, reference: float, target: int, fading: bool
    ) -> bool:
        """Add `weight` times the outer product of `entries[first:]`, which it overwrites.

        An entry is rounding noise if it is under the floor for data of weight `reference`.
        `fading` keeps such noise out of weak pivots. False if a negative weight has used one up.
        """
        address = cython.cast(cython.p_void, self)
        if self.size > NARROW:
            return rotate_wide(address, first, weight, reference, target, fading)
        return rotate_narrow(address, first, weight, reference, target, fading)

    def rotate_through(
        self, first: int, weight: float, reference: float, target: int, fading: bool, wide: bool
    ) -> bool:
        """It zeroes each entry as it passes, so a pair or a line may start before the diagonal."""
        entries, pivots, upper, stride = self.entries, self.pivots, self.upper, self.stride
        fading = fading and weight > 0
        explained, scale = 0.0, 1.0
        # The weight's reciprocal grows by addition, so no column waits for another's division.
        lightness = 1 / weight
        # Each column waits for its entry, which is slow to come back through memory.
        following, row = entries[first], upper + (first - 1) * stride
        size = self.size
        for i in range(first, size):
            entry, pivot = following, pivots[i]
            row += stride
            if i < target:
                explained += entry * row[target] * scale
            energy = weight * entry * entry
            ratio = entry / pivot
            gain = entry * ratio
            # c = lightness / (lightness + gain) is over 0.5 in the usual case.
            small = gain < fabs(lightness)
            if not (small and energy != 0) or (fading and self.is_weak(i)):
                following = entries[i + 1]
                if entry == 0:
                    continue
                entries[i] = 0.0
                if pivot == 0:
                    if not energy > TINY or self.under_floor(i, energy, reference, self.churn):
                        continue
                elif weight == 0 or (fading and self.spares(i, energy, reference)):
                    for k in range(i + 1, stride):
                        entries[k] -= entry * row[k]
                    following = entries[i + 1]
                    continue
                if not small:
                    if weight < 0:
                        return False
                    shrink = self.rotate_far(i, entry, weight)
                    if shrink == 1:
                        weight *= pivot / pivots[i]
                        if weight == 0 and i + 1 >= target:
                            # The row has opened a pivot, and nothing is left of it.
                            break
                        lightness = 1 / weight
                    scale /= shrink
                    following = entries[i + 1]
                    continue
                entries[i] = entry
            pivots[i] = pivot + energy
            if i + 1 == size:
                break
            lightness += gain
            weight = 1 / lightness
            s = ratio * weight
            following = entries[i + 1] - entry * row[i + 1]
            if wide:
                k = (i + 1) & -LINE
                turn(row + k, entries + k, entry, s, (stride - k) & -LINE)
            else:
                k = (i + 1) & -2
                turn_few(row + k, entries + k, entry, s, stride - k)
        self.explained = explained
        return True

    def rotate_far(self, i: int, entry: float, weight: float) -> float:
        """The rotation for an entry that outweighs its pivot. Returns how it scaled `entries`."""
        pivot, row = self.pivots[i], self.upper + i * self.stride
        self.pivots[i] = grown = pivot + weight * entry * entry
        c, s = pivot / grown, weight * entry / grown
        # A row that swamps the pivot is scaled down in place of its weight, or it may overflow.
        shrink = sqrt(pivot) / sqrt(grown) if c < SWAMPED and pivot != 0 else 1.0
        for k in range(i + 1, self.stride):
            old, value = row[k], self.entries[k]
            self.entries[k] = shrink * value - shrink * entry * old
            row[k] = c * old + s * value
        return shrink

    def spares(self, j: int, energy: float, reference: float) -> bool:
        """Whether to eliminate an entry without learning from it, under forgetting.

        As a pivot fades, noise divided by it would grow without bound in its row of U. Once the
        pivot is no more than noise itself, `add` drops it.
        """
        if not (self.is_weak(j) and self.under_floor(j, energy, reference, self.audited_churn())):
            return False
        self.met_noise = True
        return energy <= self.pivots[j]

    def merge(self, other: Factor) -> None:
        """Take in all the rows of `other`, which has the same columns. O(size³)."""
        if other.weight == 0:
            return
        if self.weight == 0:
            self.assign(other)
            return
        fine, moved = other.has_fine_pivot(), other.weight / (self.weight + other.weight)
        self.bulk = min(self.bulk + other.weight, self.weight + other.bulk)
        self.count += other.count
        self.count2 += other.count2
        self.churn += other.churn
        self.log_weight += other.log_weight
        for k in range(self.size):
            self.spread[k] += other.spread[k]
        between = self.recentre(other.mean, other.carry, other.weight)
        if self.squared is not None and other.squared is not None:
            self.squared.merge(other.squared, self.entries, moved)
        self.rotate(0, between, self.bulk, 0, self.fading)
        churn = self.churn
        if fine:
            self.churn = self.audited_churn()
        for i in range(self.size):
            if other.pivots[i] > 0:
                copy(self.entries, other.upper + i * self.stride, self.stride)
                self.rotate(i, other.pivots[i], self.bulk, 0, self.fading)
        self.churn = churn
        self.drop_false_pivots()

    def absorb(
        self,
        shift: Floats,
        weight: float,
        heaviest: float,
        count: float,
        count2: float,
        log_weight: float,
    ) -> None:
        """Count in a block whose scatter is already in the factor; `shift` moves the means."""
        self.bulk = min(self.bulk + weight, self.weight + max(weight - heaviest, 0.0))
        self.weight += weight
        self.count += count
        self.count2 += count2
        self.churn += count
        self.log_weight += log_weight
        self.shift_mean(1.0, doubles(shift))
        self.drop_false_pivots()

    def project(self, source: Factor, columns: Indices) -> None:
        """Become the state of the given columns of `source`."""
        self.reset()
        self.assign_totals(source)
        self.fading = False
        if source.has_fine_pivot():
            self.churn = self.audited_churn()
        for k in range(self.size):
            j = columns[k]
            if j >= 0:
                self.mean[k], self.carry[k] = source.mean[j], source.carry[j]
                self.spread[k] = source.spread[j]
        for i in range(source.size):
            if source.pivots[i] > 0:
                row = source.upper + i * source.stride
                for k in range(self.size):
                    self.entries[k] = row[columns[k]] if columns[k] >= 0 else 0.0
                self.rotate(0, source.pivots[i], self.bulk, 0, self.fading)
        self.drop_false_pivots()
        self.fading, self.churn = source.fading, source.churn

    def decay(self, factor: float) -> None:
        """Multiply the weight of every row so far by `factor`."""
        self.weight *= factor
        if self.weight < TINY:
            self.reset()
            return
        self.bulk *= factor
        self.count *= factor
        self.count2 *= factor * factor
        self.churn *= factor
        self.log_weight *= factor
        if self.squared is None or self.squared.decay(factor):
            self.close_faded(factor)
        # The pivots lie right after the spreads.
        squares = self.spread
        for pair in range(self.stride):
            s0, s1 = squares[2 * pair], squares[2 * pair + 1]
            squares[2 * pair], squares[2 * pair + 1] = s0 * factor, s1 * factor

    def close_faded(self, factor: float) -> None:
        """Zero what is about to fade to nothing."""
        for j in range(self.size):
            if self.pivots[j] * factor >= TINY:
                continue
            if self.pivots[j] != 0:
                self.close(j)
            if self.spread[j] * factor < TINY and self.mean[j] * self.mean[j] < TINY:
                self.spread[j] = self.mean[j] = self.carry[j] = 0.0

    def uncentre(self) -> None:
        """Turn UᵀDU into Σ w·z·zᵀ, for a fit without intercept. The means and spreads stay."""
        copy(self.entries, self.mean, self.size)
        self.rotate(0, self.weight, self.bulk, 0, self.fading)

    def penalise(self, j: int, strength: float) -> None:
        """Add `strength` to the scatter's diagonal at column j."""
        clear(self.entries, self.stride)
        self.entries[j] = 1.0
        self.rotate(j, strength, 0.0, 0, self.fading)

    def regress(self, j: int, given: int, coef: Doubles) -> None:
        """Column j's coefficients on the first `given` columns. A dependent column gets 0."""
        column, stride = self.upper + j, self.stride
        for i in range(given):
            coef[i] = column[i * stride]
        self.substitute(given, coef)

    def substitute(self, given: int, values: Doubles) -> None:
        """Overwrite `values` with U⁻¹·values, over the first `given` columns."""
        upper, stride, i = self.upper, self.stride, given - 1
        # The short rows go two at a time, and the first row may stand for both.
        while i >= max(given - SHORT_ROW, 0):
            above = max(i - 1, 0)
            row, row_above = upper + i * stride, upper + above * stride
            value, value_above = values[i], values[above]
            # The break keeps the loop scalar: loading two values that were just stored stalls.
            for k in range(given - 1, 0, -1):
                if k == i:
                    break
                value -= row[k] * values[k]
                value_above -= row_above[k] * values[k]
            values[above] = value_above - row_above[i] * value
            values[i] = value
            i -= 2
        while i >= 0:
            row = upper + i * stride
            # Each value waits for the one before it, so that one is used last.
            value = values[i] - dot(row + i + 2, values + i + 2, given - i - 2)
            values[i] = value - row[i + 1] * values[i + 1]
            i -= 1

    def is_weak(self, j: int) -> bool:
        offset = self.bulk * self.mean[j] * self.mean[j]
        return self.pivots[j] <= WEAK * (self.spread[j] + WEAK * offset)

    def any_weak(self, first: int) -> bool:
        """`is_weak` of the columns from `first` on, two at a time and without a branch."""
        mean, spread, pivots, bulk = self.mean, self.spread, self.pivots, WEAK * self.bulk
        s0 = s1 = 0.0
        for pair in range(first >> 1, self.stride >> 1):
            k = 2 * pair
            lack0 = WEAK * (spread[k] + bulk * mean[k] * mean[k]) - pivots[k]
            lack1 = WEAK * (spread[k + 1] + bulk * mean[k + 1] * mean[k + 1]) - pivots[k + 1]
            s0, s1 = s0 + (lack0 + fabs(lack0)), s1 + (lack1 + fabs(lack1))
        return s0 + s1 > 0

    def is_delicate(self) -> bool:
        """Whether a plain sum of rows like these may lose the small difference of two columns."""
        j = 0
        while j < self.size - 1 and not 0 < self.pivots[j] < WEAK * self.spread[j]:
            j += 1
        return j < self.size - 1 or self.count < self.size

    def own_noise(self, j: int, churn: float) -> float:
        """The rounding error of one value in column j, and the drift of U over `churn` steps."""
        drift = sqrt(churn * fabs(self.spread[j]) / self.bulk) if self.bulk > 0 else 0.0
        return NOISE * (fabs(self.mean[j]) + drift)

    def under_floor(self, j: int, energy: float, reference: float, churn: float) -> bool:
        """Whether rounding explains a reduced sum of squares in column j, of data this heavy.

        The floor is the column's own noise, and that of each earlier column times its coefficient.
        Carrying noise down U column by column instead would grow exponentially with the width.
        """
        if reference <= 0:
            return False
        size = sqrt(energy / reference)
        own = floor = self.own_noise(j, churn)
        if size <= own:
            return True
        # U's column stands in for the coefficients, which cost O(j²), unless it is a close call.
        for i in range(j):
            floor += fabs(self.upper[i * self.stride + j]) * self.own_noise(i, churn)
        if size <= floor or size * WEAK > floor:
            return size <= floor
        self.regress(j, j, self.scratch)
        for i in range(j):
            own += fabs(self.scratch[i]) * self.own_noise(i, churn)
        return size <= own

    def is_noise(self, j: int, energy: float, reference: float) -> bool:
        return self.under_floor(j, energy, reference, self.churn)

    def noise(self) -> Floats:
        """The rounding error that a row may have in each column, from that column alone."""
        return np.array([self.own_noise(j, self.churn) for j in range(self.size)])

    def dependences(self, features: int) -> Floats:
        """A row v for each of the leading columns that has no pivot, with v·(z − m) = 0 always."""
        closed = np.flatnonzero(self.arrays()[3][:features] == 0).tolist()
        found = np.zeros((len(closed), features))
        for k, j in enumerate(closed):
            self.regress(j, j, doubles(found[k]))
            found[k, j] = -1.0
        return found

    def audited_churn(self) -> float:
        """The roundings by which an open pivot is judged, so that no stream outgrows a real one.

        The drift of U keeps growing, and a row must exceed all of it to open a pivot. But a false
        pivot has gathered drift only since the last audit, which is little beside all the rows.
        """
        return min(self.churn, AUDIT_CHURN)

    def has_fine_pivot(self) -> bool:
        """Whether a real pivot is too small to open again when these rows are rotated elsewhere."""
        for j in range(self.size if self.churn > AUDIT_CHURN else 0):
            real = self.pivots[j] > 0 and self.is_weak(j) and not self.is_false(j)
            if real and self.under_floor(j, self.pivots[j], self.bulk, self.churn):
                return True
        return False

    def is_false(self, j: int) -> bool:
        pivot = self.pivots[j]
        return pivot > 0 and self.under_floor(j, pivot, self.bulk, self.audited_churn())

    def has_false_pivot(self, columns: int) -> bool:
        j = columns
        # A loop with no call in it keeps its numbers in registers.
        for i in range(columns):
            if self.is_weak(i):
                j = i
                break
        self.strong = j
        while j < columns and not (self.is_weak(j) and self.is_false(j)):
            j += 1
        return j < columns

    def delicate(self) -> bool:
        return self.is_delicate()

    def clean(self) -> None:
        self.drop_false_pivots()

    def drop_false_pivots(self) -> None:
        """Zero each pivot that is only noise, handing what its row explained to later columns."""
        for j in range(self.size):
            if self.is_weak(j) and self.is_false(j):
                weight = self.pivots[j]
                copy(self.entries, self.upper + j * self.stride, self.stride)
                self.entries[j] = 0.0
                self.close(j)
                explained = self.explained
                self.rotate(j + 1, weight, self.bulk, 0, self.fading)
                self.explained = explained

    def close(self, j: int) -> None:
        self.pivots[j] = 0.0
        clear(self.upper + j * self.stride + j + 1, self.size - j - 1)


def turn(row: Doubles, entries: Doubles, entry: float, s: float, count: int) -> None:
    """One rotation of so many columns, from the start of a row of U and of the entries."""
    for _ in range(count >> 1):
        turn_pair(row, entries, entry, s)
        row += 2
        entries += 2


def turn_few(row: Doubles, entries: Doubles, entry: float, s: float, count: int) -> None:
    """`turn` in a narrow factor. The fixed bound lets the compiler unroll the loop."""
    for pair in range(NARROW >> 1):
        if 2 * pair >= count:
            break
        turn_pair(row, entries, entry, s)
        row += 2
        entries += 2


def turn_pair(row: Doubles, entries: Doubles, entry: float, s: float) -> None:
    # With every load before any store, the two columns share their instructions.
    u0, u1 = row[0], row[1]
    e0, e1 = entries[0] - entry * u0, entries[1] - entry * u1
    entries[0], entries[1] = e0, e1
    # A small correction to U drifts far less over a long stream than c·U + s·x would.
    row[0], row[1] = u0 + s * e0, u1 + s * e1


# The .pxd tells the C compiler how to build these, which it cannot do for a method.
def recentre_wide(factor: Any, point: Doubles, carry: Doubles, weight: float) -> float:
    return cython.cast(Factor, factor).move_means(point, carry, weight)  # type: ignore[no-any-return]


def rotate_wide(
    factor: Any, first: int, weight: float, reference: float, target: int, fading: bool
) -> bool:
    return cython.cast(Factor, factor).rotate_through(  # type: ignore[no-any-return]
        first, weight, reference, target, fading, True
    )


def rotate_narrow(
    factor: Any, first: int, weight: float, reference: float, target: int, fading: bool
) -> bool:
    return cython.cast(Factor, factor).rotate_through(  # type: ignore[no-any-return]
        first, weight, reference, target, fading, False
    )

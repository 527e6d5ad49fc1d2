import re

import numpy as np
import pytest

import streamreg as sr
from tests.oracles import by_block, by_merged_halves, by_row

DIGITS = {
    "Norris": 11,
    "Pontius": 11,
    "NoInt1": 14,
    "NoInt2": 14,
    "Filip": 6.5,
    "Longley": 11,
    "Wampler1": 8.5,
    "Wampler2": 12,
    "Wampler3": 8.5,
    "Wampler4": 7,
    "Wampler5": 5.5,
}


class Certified:
    def __init__(self, data_dir, name):
        text = (data_dir / "nist" / f"{name}.dat").read_text()
        rows = re.findall(r"^\s+B(\d+)\s+(\S+)\s+(\S+)\s*$", text, re.M)
        self.has_intercept = rows[0][0] == "0"
        self.coef, self.stderr = np.array([row[1:] for row in rows], float).T
        self.deviation = float(re.search(r"Standard Deviation +([-\d.E+]+)", text)[1])
        self.r2 = float(re.search(r"R-Squared +(\S+)", text)[1])
        data = np.loadtxt(text.splitlines()[60:])
        self.y, self.X = data[:, 0], data[:, 1:]
        if self.X.shape[1] == 1:
            self.X = self.X ** np.arange(1, len(rows) + 1 - self.has_intercept)

    def model(self):
        return sr.LinearRegression(fit_intercept=self.has_intercept)

    def digits_of(self, model):
        coef = [model.intercept, *model.coef] if self.has_intercept else model.coef
        return -np.log10(max(np.abs(coef / self.coef - 1).max(), 1e-16))


@pytest.mark.parametrize("feed", [by_row, by_block, by_merged_halves])
@pytest.mark.parametrize("name", DIGITS)
def test_coefficients_have_the_certified_digits(data_dir, name, feed):
    nist = Certified(data_dir, name)
    assert nist.digits_of(feed(nist.model(), nist.X, nist.y)) >= DIGITS[name]


@pytest.mark.parametrize("name", DIGITS)
def test_a_block_long_enough_for_matrix_products_loses_under_a_digit(data_dir, name):
    nist = Certified(data_dir, name)
    copies = 20_000 // len(nist.y)
    model = by_block(nist.model(), np.tile(nist.X, (copies, 1)), np.tile(nist.y, copies))
    assert nist.digits_of(model) >= DIGITS[name] - 1


@pytest.mark.parametrize("name", DIGITS)
def test_summary_has_the_certified_errors_deviation_and_r2(data_dir, name):
    nist = Certified(data_dir, name)
    summary = by_row(nist.model(), nist.X, nist.y).summary()
    # Filip's powers lose half their digits as soon as they are rounded to doubles.
    tolerance = 1e-6 if name == "Filip" else 1e-10
    np.testing.assert_allclose(summary.stderr, nist.stderr, rtol=tolerance, atol=1e-12)
    np.testing.assert_allclose(summary.sigma2**0.5, nist.deviation, rtol=tolerance, atol=1e-12)
    np.testing.assert_allclose(summary.r2, nist.r2, rtol=tolerance)

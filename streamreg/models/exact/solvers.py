"""Turns the options into a `Solver`, and holds the solvers that are not compiled."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from streamreg.errors import ConvergenceWarning
from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.solver import Solver
from streamreg.models.penalties import Problem, choose
from streamreg.table import Floats

SOLVERS = ("qr", "svd", "cg", "gmres")
# An iterative answer must be this close to the direct one, in units of the columns' norms.
TOLERANCE = 1e-7


def check_amount(name: str, value: Any, *, positive: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1e200:
        raise ValueError(f"{name} is {value!r}; expected a finite number that is not negative")
    if positive and value == 0:
        raise ValueError(f"{name} is 0; expected a positive number")
    return float(value)


def make_solver(
    fit_intercept: bool, l1: Any, l2: Any, standardize: bool, solver: str, positive: bool = False
) -> Solver:
    if solver not in SOLVERS:
        raise ValueError(f"solver is {solver!r}; expected one of {', '.join(SOLVERS)}")
    l1 = l1 if l1 == "auto" else check_amount("l1", l1)
    l2 = l2 if l2 == "auto" else check_amount("l2", l2)
    if l1 != 0 and solver != "qr":
        raise ValueError(f"solver {solver!r} solves linear systems, and l1 is not one; use 'qr'")
    if not isinstance(positive, (bool, np.bool_)):
        raise ValueError(f"positive is {positive!r}; expected True or False")
    if positive and solver != "qr":
        raise ValueError(f"solver {solver!r} cannot keep coefficients positive; use 'qr'")
    if solver == "qr" and "auto" not in (l1, l2):
        return Solver(fit_intercept, l1, l2, standardize, positive=positive)
    if solver == "qr" and l1 == 0:
        return Solver(fit_intercept, 0.0, 0.0, standardize, positive=positive, tunes_l2=True)
    custom = partial(_solve, solver, l1, l2)
    if solver == "svd" and l2 != "auto":
        return Solver(fit_intercept, 0.0, l2, standardize, custom, only_if_dependent=True)
    return Solver(fit_intercept, 0.0, 0.0, standardize, custom, positive=positive)


def _solve(name: str, l1: Any, l2: Any, solver: Solver, state: Factor, features: int) -> Floats:
    coef = np.zeros((state.size - features, features))
    for target in range(len(coef) if features else 0):
        problem = Problem(solver, state, features, target)
        chosen_l1, chosen_l2 = choose(problem, l1, l2)
        if name == "qr":
            coef[target] = problem.solve(chosen_l1, chosen_l2)
            continue
        pivots, upper = solver.copy_of_system(state, features, chosen_l2).arrays()[3:]
        kept = np.flatnonzero(pivots[:features])
        if len(kept):
            root = np.sqrt(pivots[kept])[:, None] * upper[kept]
            coef[target] = _with_library(name, root[:, :features], root[:, features + target], kept)
    return coef


def _with_library(name: str, A: Floats, b: Floats, kept: Any) -> Floats:
    """Solve Aβ = b, where the columns `kept` make a square system of full rank."""
    norms = np.linalg.norm(A[:, kept], axis=0)
    square = A[:, kept] / norms
    coef = np.zeros(A.shape[1])
    if name != "svd":
        coef[kept] = _iterate(name, square, b) / norms
        return coef
    left, values, right = np.linalg.svd(square)
    inverse = (right.T / values) @ left.T / norms[:, None]
    coef[kept] = inverse @ b
    aliased = np.setdiff1d(np.arange(A.shape[1]), kept)
    if len(aliased):
        # The shortest solution has no part in the null space.
        null = np.eye(A.shape[1])[:, aliased]
        null[kept] = -inverse @ A[:, aliased]
        basis = np.linalg.qr(null)[0]
        coef -= basis @ (coef @ basis)
    return coef


def _iterate(name: str, A: Floats, b: Floats) -> Floats:
    from scipy.linalg import solve_triangular
    from scipy.sparse.linalg import cg, gmres

    size = len(b)
    method: Callable[..., tuple[Floats, int]] = (
        partial(cg, maxiter=20 * size) if name == "cg" else partial(gmres, restart=size, maxiter=5)
    )
    with np.errstate(all="ignore"):
        solution, _ = method(A.T @ A, b @ A, rtol=1e-14)
    # A small residual does not mean a small error when the system is ill-conditioned.
    direct: Floats = solve_triangular(A, b)
    if np.linalg.norm(solution - direct) <= TOLERANCE * np.linalg.norm(direct):
        return solution
    warnings.warn(
        f"solver {name!r} did not converge, as the features are close to dependent; "
        f"this is the fit of solver 'qr'",
        ConvergenceWarning,
        stacklevel=1,
    )
    return direct

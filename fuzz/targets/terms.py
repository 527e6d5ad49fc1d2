"""Any formula gives the features that its definition does, by rows and by blocks. Any other text
is parsed or clearly refused."""

import math
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fuzz.choices import Choices, random_seeds
from streamreg.features import Terms
from streamreg.formula import nearest_term, parse, split_terms

SEEDS = [*random_seeds(30, 40), b"\7log(a)*`b,c`^2, lag(spline(a,1,2),1d), hour(t"]
ROWS = 14
ZONES = ["UTC", "America/St_Johns", "Australia/Lord_Howe"]
CALENDAR = {"hour": "%-H", "weekday": "%a", "month": "%b"}
# Every value is over 1, so these take any of them. A logarithm goes only on the outside.
FUNCTIONS = {"sqrt({})": math.sqrt, "{}^2": lambda value: value**2, "{}^3": lambda value: value**3}


def number(choose: Choices, columns: dict, depth: int = 0):
    """The text of a term that is one number, and its value in each row."""
    way = choose.below(3 if depth < 2 else 1)
    if way == 0:
        return (name := choose.pick("a", "b")), columns[name]
    text, values = number(choose, columns, depth + 1)
    if way == 1:
        spelling = "sqrt({})" if "*" in text or "^" in text else choose.pick(*FUNCTIONS)
        return spelling.format(text), list(map(FUNCTIONS[spelling], values))
    other, factors = number(choose, columns, depth + 1)
    return f"{text}*{other}", np.multiply(values, factors).tolist()


def lagged(choose: Choices, values: list, times: list) -> tuple[str, list]:
    """None where the history does not reach back."""
    span = choose.pick(1, 2, 5)
    if choose.below(2):
        return str(span), ([None] * span + values)[: len(values)]
    known = [[v for v, s in zip(values, times, strict=True) if s <= t - 3600 * span] for t in times]
    return f"{span}h", [earlier[-1] if earlier else None for earlier in known]


def term(choose: Choices, columns: dict, zone: str) -> tuple[str, list]:
    """Its text, and for each row the values that are not 0, by the ends of their names."""
    text, values = number(choose, columns)
    match choose.below(6):
        case 0:
            function = choose.pick(math.log, math.log1p)
            return f"{function.__name__}({text})", [{")": function(value)} for value in values]
        case 1:
            pairs = zip(columns["zone"], values, strict=True)
            return f"{text}*zone", [{f"zone={label}": value} for label, value in pairs]
        case 2:
            function = choose.pick(*CALENDAR)
            clock = [datetime.fromtimestamp(t, ZoneInfo(zone)) for t in columns["t"]]
            labels = [time.strftime(CALENDAR[function]) for time in clock]
            return f"{function}(t)", [{f"={label}": 1.0} for label in labels]
        case 3:
            knots = sorted({2, 9, 1 + choose.below(30)})
            pieces = {f"[{low}..{high}]": (low, high) for low, high in pairwise(knots)}
            rises = [{n: np.interp(v, ends, [0, 1]) for n, ends in pieces.items()} for v in values]
            return f"spline({text},{','.join(map(str, knots))})", rises
        case 4:
            text, values = choose.pick((text, values), ("y", columns["y"]))
            span, values = lagged(choose, values, columns["t"])
            return f"lag({text},{span})", [value and {")": value} for value in values]
    return text, [{"": value} for value in values]


def assert_features(found: dict, expected: dict | None) -> None:
    if expected is not None:
        for ending, value in expected.items():
            total = sum(v for name, v in found.items() if name.endswith(ending))
            assert total == pytest.approx(value), (found, expected)
        assert sum(map(bool, found.values())) == sum(map(bool, expected.values()))


def check_text(text: str) -> None:
    with suppress(ValueError):
        for part in split_terms(text):
            nearest_term(part, ["a", "b"])
            if part and "`" not in (node := parse(part)).name:
                assert parse(node.text) == node, part
        Terms(text, holidays="US").transform_one({"a": 2.0, "b": 3.0, "t": 1.7e9}, t=1.7e9)


def check(data: bytes) -> None:
    choose = Choices(data)
    if choose.rarely():
        check_text(choose.rest().decode(errors="replace"))
        return
    rng, zone = choose.generator(), choose.pick(*ZONES)
    steps = rng.integers(0, choose.pick(3, 9, 5000), ROWS)
    columns = {name: rng.uniform(1.1, 9, ROWS).tolist() for name in "aby"}
    columns["zone"] = rng.choice(["N", "S"], ROWS).tolist()
    columns["t"] = (1.6992e9 + 1800.0 * steps.cumsum()).tolist()
    text, expected = term(choose, columns, zone)
    by_rows, by_blocks = (Terms(text, timezone=zone) for _ in range(2))
    y, t, cut = columns.pop("y"), columns["t"], 1 + choose.below(ROWS - 1)
    for i in range(ROWS):
        x = {name: column[i] for name, column in columns.items()}
        # Only a category that has been learned has a feature of its own.
        if "lag" not in text:
            by_rows.learn_one(x, y[i], t=t[i])
        assert_features(by_rows.transform_one(x, t=t[i]), expected[i])
        if "lag" in text:
            by_rows.learn_one(x, y[i], t=t[i])
    for rows in slice(cut), slice(cut, None):
        X = {name: np.array(column[rows]) for name, column in columns.items()}
        found = by_blocks.transform_many(X, y[rows], t=t[rows])
        by_blocks.learn_many(X, y[rows], t=t[rows])
        for i, wanted in enumerate(expected[rows]):
            assert_features({name: column[i] for name, column in found.items()}, wanted)

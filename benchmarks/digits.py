"""Correct digits in the worst coefficient of NIST's certified regressions."""

import os
from pathlib import Path

from tests.models.exact.test_nist import DIGITS, Certified
from tests.oracles import by_block, by_merged_halves, by_row


def races():
    yield "| Set | By row | By block | Merged halves | Target |\n|---|---:|---:|---:|---:|"
    for name, target in DIGITS.items():
        nist = Certified(Path(os.environ["STREAMREG_DATA"]), name)
        models = [
            feed(nist.model(), nist.X, nist.y) for feed in (by_row, by_block, by_merged_halves)
        ]
        # The certified values have 15 digits.
        digits = " | ".join(f"{min(nist.digits_of(model), 15):.1f}" for model in models)
        yield f"| {name} | {digits} | {target} |"

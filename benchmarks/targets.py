"""One table of the work that has a speed target, in under five minutes."""

from benchmarks import blocks, effects, forecasts, keys, release, rolling


def races():
    yield from release.races()
    yield from blocks.gradient_descent()
    yield from rolling.races()
    yield effects.absorbed()
    yield from forecasts.races()
    yield from keys.shares("integer", keys.BLOCK, keys.STAGES)

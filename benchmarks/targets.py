"""One table of the work that has a speed target, in under five minutes."""

from benchmarks import blocks, effects, forecasts, keys, release, rolling, serving, topics


def races():
    yield from topics.races(only_targets=True)
    yield from serving.races(only_targets=True)
    yield from release.races()
    yield from blocks.gradient_descent()
    yield from rolling.races()
    yield effects.absorbed()
    yield from forecasts.races()
    yield from keys.shares("integer", keys.BLOCK, keys.STAGES)

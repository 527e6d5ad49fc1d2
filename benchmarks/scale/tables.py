"""The CSV files of the cases."""

import numpy as np

from benchmarks.timing import feature_names, make_rows


def write_table(folder, kind, rows):
    """Beside its features and `y`, a row has an `id`, a time, one of 500 shops, and a `key` that
    has ten rows. One `wild` value in 1,000 is far off. Of 30 features with `gaps`, a tenth are
    missing. A `fleet` has a `key` for each 200 hours."""
    import polars as pl

    path = folder / f"{kind}-{rows}.csv"
    if path.exists():
        return path
    features, rng, row = 30 if kind == "gaps" else 10, np.random.default_rng(0), np.arange(rows)
    X, y = make_rows(rows, features)
    if kind == "gaps":
        X[rng.random(X.shape) < 0.1] = np.nan
    frame = pl.DataFrame(X, schema=feature_names(features), orient="row", nan_to_null=True)
    keys = max(rows // (200 if kind == "fleet" else 10), 1)
    frame.with_columns(
        y=y,
        id=row,
        t=600_000_000 + {"hours": 3600 * row, "fleet": 3600 * (row // keys)}.get(kind, row),
        shop=rng.integers(500, size=rows),
        key=row % keys,
        wild=np.where(row % 1000 == 999, 1e6 * (1 + rng.random(rows)), rng.normal(size=rows)),
    ).write_csv(path, float_precision=4)
    return path

"""What people write by hand for a file. `sources` times each as a whole process.

The arguments are the job, the file, the features and, for some jobs, one more column or file.
"""

import json
import sys

job, path, names = sys.argv[1], sys.argv[2], sys.argv[3].split(",")
more = sys.argv[4:]


def read(columns):
    import polars as pl

    if path == "-":
        return pl.read_csv(sys.stdin.buffer.read(), columns=columns)
    scan = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}
    lazy = scan[path.rpartition(".")[2]](path)
    if "." in names[0]:
        lazy = lazy.unnest(pl.selectors.struct(), separator=".")
    return lazy.select(columns).drop_nulls().collect()


def fit(frame, columns):
    import numpy as np

    X = frame.select(*columns, intercept=1.0).to_numpy()
    return np.linalg.lstsq(X, frame["y"].to_numpy())[0]


if job == "fit":
    print(json.dumps({"slope": fit(read([*names, "y"]), names)[0]}))
elif job == "one-hot":
    frame = read([*names, "y"]).to_dummies(names[-1], drop_first=True)
    print(json.dumps({"slope": fit(frame, frame.drop("y").columns)[0]}))
elif job == "times":
    frame = read([*names, "y", "time"])
    print(json.dumps({"last": str(frame["time"].str.to_datetime(more[0]).max())}))
    print(json.dumps({"slope": fit(frame, names)[0]}))
elif job == "keys":
    import numpy as np

    frame = read([*names, "y", "key"]).sort("key")
    ends = frame["key"].rle().struct["len"].cum_sum().to_numpy()[:-1]
    table = frame.select("y", *names, intercept=1.0).to_numpy(order="c")
    fits = [np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0] for rows in np.split(table, ends)]
    print(json.dumps({"keys": len(fits)}))
elif job == "predict":
    import numpy as np
    import polars as pl

    predicted = read(names).to_numpy() @ np.ones(len(names)) + 1
    pl.DataFrame({"prediction": predicted}).with_row_index("line").write_csv(sys.stdout.buffer)
elif job == "river":
    from river import linear_model, preprocessing, stream

    model, squares = preprocessing.StandardScaler() | linear_model.LinearRegression(), 0.0
    for x, y in stream.iter_csv(path, "y", converters=dict.fromkeys([*names, "y"], float)):
        squares += (y - model.predict_one(x)) ** 2
        model.learn_one(x, y)
    print(json.dumps({"squares": squares}))

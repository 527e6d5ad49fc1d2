"""One of river's trees, with checkpoints. Make rides.csv with examples/rides.py first."""

from river import tree

import streamreg as sr

model = tree.HoeffdingTreeRegressor(leaf_prediction="mean", grace_period=50)
final = sr.run(
    model,
    "rides.csv",
    target="fare",
    features=["km", "minutes", "zone"],
    state="tree.state",
    allow_pickle=True,
)
print(f"{final.rows:,} rides, RMSE {final.total.rmse:.2f}, {model.n_leaves} leaves")

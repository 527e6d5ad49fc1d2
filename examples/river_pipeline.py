"""A streamreg model and metric in a river pipeline, beside river's own regression."""

from river import compose, datasets, evaluate, linear_model, preprocessing

import streamreg as sr

polls = compose.Discard("ordinal_date")
pipelines = {
    "river": polls | preprocessing.StandardScaler() | linear_model.LinearRegression(),
    "streamreg": polls | sr.LinearRegression(half_life=20, l2=1.0),
}
for name, pipeline in pipelines.items():
    score = evaluate.progressive_val_score(
        datasets.TrumpApproval(), pipeline, sr.metrics.MAE(window=900)
    )
    print(name, score)

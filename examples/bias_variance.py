"""The trade-off between bias and variance, over a polynomial's degree and over a ridge penalty.

Run: python examples/bias_variance.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamreg as sr

X = np.linspace(-1, 1, 30)
TEST = np.linspace(-1, 1, 200)


def split(degree, l2=0.0):
    model = sr.features.Polynomial(degree) | sr.LinearRegression(l2=l2)
    return sr.bias_variance(
        model, lambda x: np.sin(np.pi * x), X, noise=0.4, test=TEST, repeats=100
    )


by_degree = {degree: split(degree) for degree in range(1, 15)}
by_l2 = {l2: split(12, l2) for l2 in np.logspace(-7, 2, 19)}

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
sr.plots.bias_variance(by_degree, "degree", ax=left)
sr.plots.bias_variance(by_l2, "l2, at degree 12", log=True, ax=right)
picture = sys.argv[1] if len(sys.argv) > 1 else "bias_variance.png"
figure.savefig(picture)

print("best degree:", min(by_degree, key=lambda degree: by_degree[degree].error))
print(f"best l2 at degree 12: {min(by_l2, key=lambda l2: by_l2[l2].error):.2g}")
print("wrote", picture)

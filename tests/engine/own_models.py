"""A user's module of models, for `--model tests.engine.own_models:NAME`."""

import math

from river import tree

import streamreg as sr


def add_product(row):
    return row | {"ab": row["a"] * row["b"]}


def log_of_a(row):
    return {"log a": math.log(row["a"]), "b": row["b"]}


class Cube(sr.features.Step):
    def __init__(self, column):
        self.column = column

    def transform_block(self, x, t):
        return x | {"cube": x[self.column] ** 3}


class Age(sr.features.Step):
    def transform_block(self, x, t):
        return x | {"age": t - 1.7e9}


def with_steps():
    return sr.features.Function(add_product) | Cube("a") | sr.LinearRegression()


def with_age():
    return Age() | sr.LinearRegression()


def a_tree():
    return tree.HoeffdingTreeRegressor(grace_period=50)


def with_those_features(records):
    return [r | {"ab": r["a"] * r["b"], "cube": r["a"] ** 3} for r in records]


FEATURES = "a", "b", "ab", "cube"

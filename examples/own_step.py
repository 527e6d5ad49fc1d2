"""A run with a step of your own. Make rides.csv with examples/rides.py first.

The same model from a shell, where a topic can take the file's place:

    streamreg run rides.csv --model examples.own_step:fares --target fare --features km,minutes,zone
"""

import streamreg as sr


def add_speed(ride):
    return ride | {"speed": 60 * ride["km"] / ride["minutes"]}


def fares():
    return sr.features.Function(add_speed) | sr.LinearRegression(half_life=5000)


if __name__ == "__main__":
    model = fares()
    final = sr.run(
        model, "rides.csv", target="fare", features="km,minutes,zone", state="speed.state"
    )
    print(f"{final.rows:,} rides, RMSE {final.total.rmse:.2f}")
    print(model.predict_one({"km": 8, "minutes": 20, "zone": "airport"}))

"""Writes the made-up taxi rides that the manual's commands read: rides.csv and tomorrow.csv.

fare = 3 + 1.2·km + 0.3·minutes + 2·night + 1·rain + 4·(zone is airport) + noise of deviation 1.
"""

import csv
import sys
from pathlib import Path

import numpy as np

FILES = {Path("rides.csv"): 20_000, Path("tomorrow.csv"): 500}
rng = np.random.default_rng(0)


def rides(count):
    km = rng.uniform(1, 20, count).round(2)
    minutes = (2 * km + rng.uniform(1, 20, count)).round(1)
    hour, zone = rng.integers(0, 24, count), rng.choice(["north", "south", "airport"], count)
    night, rain = hour < 6, rng.random(count) < 0.3
    fare = 3 + 1.2 * km + 0.3 * minutes + 2 * night + rain + 4 * (zone == "airport")
    fare = (fare + rng.normal(size=count)).round(2)
    return km, minutes, hour, zone, night, rain, fare


for path in FILES:
    if path.exists():
        sys.exit(f"{path} is already here; delete it, or run this in another folder")
for path, count in FILES.items():
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["km", "minutes", "hour", "zone", "night", "rain", "fare"])
        writer.writerows(zip(*rides(count), strict=True))
    print("wrote", path)

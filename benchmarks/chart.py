"""Draws docs/performance.png from the table in docs/performance.md."""

from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def ratios():
    """Each row's label and ratio, but for those that compare streamreg with itself."""
    for line in PAGE.read_text().replace("`", "").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if cells and cells[-1].endswith("×") and not cells[2].startswith("streamreg"):
            yield f"{cells[0]}\nagainst {cells[2]}", float(cells[-1].removesuffix("×"))


labels, values = zip(*sorted(ratios(), key=lambda row: row[1]), strict=True)
figure = Figure(figsize=(9, 0.4 * len(values) + 1), layout="constrained")
axes = figure.subplots()
colours = ["#2a6fb0" if value >= 1 else "#c2571a" for value in values]
bars = axes.barh(labels, [value - 1 for value in values], left=1, color=colours, height=0.6)
axes.bar_label(bars, [f"{value:g}×" for value in values], padding=4, fontsize=9)
axes.axvline(1, color="black", linewidth=0.8)
axes.set(
    xscale="log", xlim=(min(0.9, *values), 2 * max(values)), xlabel="Times as fast as the peer"
)
axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], map(str, ticks))
axes.tick_params(axis="y", labelsize=8, length=0)
axes.spines[["top", "right", "left"]].set_visible(False)
axes.margins(y=0.01)
figure.savefig(PAGE.with_suffix(".png"), dpi=110)

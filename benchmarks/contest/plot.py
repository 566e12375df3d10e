"""Time, peak memory and power against size, as one picture."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from contest.contenders import CONTENDERS, FEATURES, LEVEL, PERMUTATIONS
from contest.differences import rejections
from contest.tables import Results
from contest.timing import EXACT_ONLY, SIZES
from reporting import wilson

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#56B4E9", "#009E73", "#000000", "#CC79A7", "#D55E00", "#E69F00")
_MARKERS = "osD^vPX"
_PRODUCT = ("exact", "sketch", "default")


def plot(times: Results, power: Results, path: Path) -> None:
    figure = Figure(figsize=(13, 4.8), layout="constrained")
    seconds, memory, rejecting = figure.subplots(1, 3, sharex=True)
    legend = []
    for index, (name, contender) in enumerate(CONTENDERS.items()):
        style: dict[str, Any] = {
            "color": _COLOURS[index],
            "marker": _MARKERS[index],
            "linestyle": "-" if name in _PRODUCT else "--",
            "markersize": 5,
        }
        legend.append(Line2D([], [], label=contender.label, **style))
        for axes, key in ((seconds, "seconds"), (memory, "peak_mb")):
            points = sorted((int(rows), own[key]) for rows, own in times.get(name, {}).items() if key in own)
            axes.plot([rows for rows, _ in points], [value for _, value in points], **style)
        # Nudged sideways, so that the intervals at one size do not hide each other.
        _draw_power(rejecting, power.get(name, {}), 1.07 ** (index - 3), style)

    seconds.set(title="Time for one test", ylabel="seconds")
    memory.set(title="Peak memory of the process", ylabel="MB")
    rejecting.set(
        title=f"Power at level {LEVEL}, with 95% intervals", ylabel="shift of 1/√rows found", ylim=(0, 1)
    )
    for axes in (seconds, memory):
        # Before any timing the panel is empty, and an empty logarithmic axis cannot be drawn.
        if any("seconds" in entry for own in times.values() for entry in own.values()):
            axes.set_yscale("log")
    ticks = [rows for rows in SIZES if rows != EXACT_ONLY]
    for axes in (seconds, memory, rejecting):
        axes.set(xlim=(0.7 * SIZES[0], 1.4 * SIZES[-1]), xscale="log", xlabel="rows a side")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.grid(alpha=0.25)
    seconds.set_xticks(ticks, [f"{rows:,}" for rows in ticks])
    seconds.set_xticks([], minor=True)
    figure.suptitle(
        f"{FEATURES} features, {PERMUTATIONS} permutations. A line ends where its contender met a cap."
    )
    figure.legend(handles=legend, loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def _draw_power(axes: Axes, cells: dict[str, Any], nudge: float, style: dict[str, Any]) -> None:
    for rows, cell in cells.items():
        if count := len(cell["p_values"]):
            found = rejections(cell["p_values"])
            axes.vlines(int(rows) * nudge, *wilson(found, count), color=style["color"], linewidth=1)
            axes.plot(int(rows) * nudge, found / count, **style)

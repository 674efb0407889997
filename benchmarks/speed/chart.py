"""Accuracy against speed, with a panel for each task."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from benchmarks.speed.bench import CORPORA, FEW_SHOT
from benchmarks.speed.tables import PRODUCT, systems
from benchmarks.trials.results import Results

_TITLES = {
    FEW_SHOT: "banking77, 10 examples per intent",
    CORPORA[0]: "banking77, all training data",
    CORPORA[1]: "sgd, dialogues",
}
_OURS, _THEIRS = "#c2410c", "#334155"
# Where a name may go, in points from its dot, the best first.
_PLACES = [(side, rise) for rise in (0, 9, -9, 18, -18, 27, -27) for side in (7, -7)]


def draw(results: Results, path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10}):
        figure = Figure(figsize=(8, 10))
        panels = figure.subplots(len(_TITLES), sharex=True, height_ratios=[8, 3, 3])
        figure.subplots_adjust(left=0.09, right=0.97, top=0.96, bottom=0.06, hspace=0.22)
        rates = [system.rate for task in _TITLES for system in systems(results, task)] or [1000]
        for axes, (task, title) in zip(panels, _TITLES.items(), strict=True):
            axes.set(xscale="log", xlim=(min(rates) / 3, max(rates) * 3), ylabel="Accuracy gap, points")
            axes.set_title(title, loc="left", fontweight="bold")
            _panel(axes, results, task)
        panels[-1].xaxis.set_major_formatter("{x:,.0f}")
        panels[-1].set_xlabel("Turns per CPU second")
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _panel(axes: Axes, results: Results, task: str) -> None:
    points = {title: (rate, gap) for title, _, rate, gap in systems(results, task)}
    colours = {title: _OURS if title.startswith(PRODUCT) else _THEIRS for title in points}
    axes.grid(color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.12)
    dots = [axes.plot(*point, "o", color=colours[title])[0] for title, point in points.items()]
    axes.autoscale_view(scalex=False)
    taken = [dot.get_window_extent() for dot in dots]
    for title, point in points.items():
        name = axes.annotate(title, point, (0, 0), textcoords="offset points", va="center", color=colours[title])
        taken.append(_place(name, taken))


def _place(name: Annotation, taken: list[Bbox]) -> Bbox:
    for side, rise in _PLACES:
        name.set(position=(side, rise), horizontalalignment="left" if side > 0 else "right")
        if not name.get_window_extent().count_overlaps(taken):
            break
    return name.get_window_extent()

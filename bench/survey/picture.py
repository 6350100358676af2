"""Draws every case's speed-up."""

from pathlib import Path

from matplotlib.figure import Figure

from .measure import Measurement
from .verdict import DIRECTIONS, speed_ups


def draw(families: dict[str, list[Measurement]], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 1.5 + 0.5 * len(families)), layout="constrained")
    for panel, direction in zip(figure.subplots(1, 2, sharex=True, sharey=True), DIRECTIONS, strict=True):
        for row, cases in enumerate(families.values()):
            for each, ratio in speed_ups(cases, direction):
                height = row + (each.number % 11 - 5) / 18  # keeps the dots apart
                colour = "tab:blue" if ratio >= 1 else "tab:red"
                panel.plot(ratio, height, "o", color=colour, ms=4, alpha=0.7, mfc=colour if each.is_large else "none")
            panel.axhline(row + 0.5, color="gainsboro", linewidth=0.8)
        panel.axvline(1, color="grey")
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.set(title=direction, ylim=(len(families) - 0.5, -0.5), yticks=range(len(families)), yticklabels=families)
    figure.suptitle(f"Speed-up on random shapes: losses are red, and small cases hollow\n{title}", size=11)
    figure.savefig(path, dpi=90)

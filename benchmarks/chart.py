"""Draws the README's chart: ``python -m benchmarks.chart results.json speed.png``."""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

TRAINING_SUITES = {
    "training": "a training step",
    "training_deterministic": "with deterministic algorithms",
}
SUITES = {"weighted": "linear, cubic and area", "nearest": "nearest"}
PLOT_STYLES = {
    "torch_resize": ("torch_resize", "#1565c0", "o"),
    "compiled": ("torch.compile of F.interpolate", "#ef8f00", "x"),
    "eager": ("F.interpolate", "#777777", "s"),
}


def draw_suite(panels: list[plt.Axes], rows: list[dict[str, Any]], title: str) -> None:
    cases = list(dict.fromkeys(row["case"] for row in rows))
    for panel, direction in zip(panels, ("forward", "backward"), strict=True):
        direction_rows = [row for row in rows if row["direction"] == direction]
        positions = [cases.index(row["case"]) for row in direction_rows]
        for implementation in [
            implementation
            for implementation in PLOT_STYLES
            if implementation in direction_rows[0]["times"]
        ]:
            label, color, marker = PLOT_STYLES[implementation]
            percentages = [
                100 * row["times"]["copy"] / row["times"][implementation] for row in direction_rows
            ]
            panel.plot(percentages, positions, marker, color=color, label=label, markersize=5)
        panel.axvline(100, color="black", linewidth=0.8)
        panel.set_title(f"{title}, {direction}", size=10)
        panel.set_xlim(-2, 112)
        panel.grid(axis="y", alpha=0.3)
    panels[0].set_yticks(range(len(cases)), cases, size=8)
    panels[0].invert_yaxis()


def draw_training_steps(panel: plt.Axes, rows: list[dict[str, Any]], title: str) -> None:
    for shift, implementation in ((-0.2, "eager"), (0.2, "torch_resize")):
        times = [row["times"][implementation] / 1e3 for row in rows]
        bars = panel.barh(
            [k + shift for k in range(len(rows))], times, 0.4, color=PLOT_STYLES[implementation][1]
        )
    speedups = [f"{row['times']['eager'] / row['times']['torch_resize']:.2f}x" for row in rows]
    panel.bar_label(bars, speedups, padding=3, size=8, color=PLOT_STYLES["torch_resize"][1])
    panel.set_yticks(range(len(rows)), [row["case"] for row in rows], size=8)
    panel.invert_yaxis()
    panel.margins(x=0.12)
    panel.set_title(title, size=10)


def main(results_path: str, image_path: str) -> None:
    results = json.loads(Path(results_path).read_text())
    figure = plt.figure(figsize=(13, 6.5), layout="constrained")
    training_figure, kernel_figure = figure.subfigures(1, 2, width_ratios=(1, 2))
    for panel, (suite, title) in zip(
        training_figure.subplots(len(TRAINING_SUITES)), TRAINING_SUITES.items(), strict=True
    ):
        draw_training_steps(panel, results["suites"][suite], title)
    training_figure.supxlabel("ms, without and with enable(); shorter is better", size=10)
    grid = kernel_figure.subplots(len(SUITES), 2, sharex=True, sharey="row")
    for panels, (suite, title) in zip(grid, SUITES.items(), strict=True):
        draw_suite(panels, results["suites"][suite], title)
    kernel_figure.supxlabel("speed, % of a copy of equal bytes", size=10)
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=3,
        title=f"{results['hardware']}, torch {results['torch']}",
        frameon=False,
    )
    figure.savefig(image_path, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])

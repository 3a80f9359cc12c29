"""Formats rows as Markdown: ``python -m benchmarks.report results.json > results.md``."""

import itertools
import json
import statistics
import sys
from pathlib import Path

from benchmarks.harness.timing import Row

# Other torch_resize variants and their baselines. Every other entry is a baseline.
VARIANT_BASELINES = {"out": "copy"}


def compute_ratios(row: Row) -> dict[str, float]:
    """Returns each baseline's time divided by torch_resize's. Above 1, torch_resize is faster."""
    result = {}
    for implementation, time in row.times.items():
        if implementation in VARIANT_BASELINES:
            result[f"{VARIANT_BASELINES[implementation]} / {implementation}"] = (
                row.times[VARIANT_BASELINES[implementation]] / time
            )
        elif implementation != "torch_resize":
            result[f"{implementation} / torch_resize"] = time / row.times["torch_resize"]
    return result


def format_table(rows: list[Row]) -> str:
    ratio_names = list(dict.fromkeys(name for row in rows for name in compute_ratios(row)))
    note_names = list(dict.fromkeys(name for row in rows for name in row.notes))
    lines = [["case", "", "torch_resize, µs", *ratio_names, *note_names]]
    lines.append(["---", "---"] + ["---:"] * (len(lines[0]) - 2))
    for row in rows:
        cells = [
            f"{compute_ratios(row)[name]:.2f}" if name in compute_ratios(row) else ""
            for name in ratio_names
        ]
        cells += [f"{row.notes[name]:.0f}" if name in row.notes else "" for name in note_names]
        lines.append([row.case, row.direction, f"{row.times['torch_resize']:.1f}", *cells])
    columns = [
        [compute_ratios(row)[name] for row in rows if name in compute_ratios(row)]
        for name in ratio_names
    ]
    summaries = {
        "geometric mean": statistics.geometric_mean,
        "median": statistics.median,
        "worst": min,
    }
    for label, summary in summaries.items():
        cells = [f"**{summary(column):.2f}**" for column in columns]
        lines.append([f"**{label}**", "", "", *cells, *[""] * len(note_names)])
    if any(row.kernels for row in rows):
        cells = ["kernels", "---", *(", ".join(row.kernels) for row in rows)]
        lines = [[*line, cell] for line, cell in itertools.zip_longest(lines, cells, fillvalue="")]
    return format_markdown_table(lines)


def format_sweep_summary(rows: list[Row]) -> str:
    """Tabulates `copy / torch_resize` for each group and byte range. Empty without such rows."""
    rows = [row for row in rows if row.group]
    groups = {row.group: [other for other in rows if other.group == row.group] for row in rows}
    if len(groups) > 1:
        groups["all of these"] = rows
    lines = [
        ["group", "input + output", "rows", "geometric mean", "worst", "worst case"],
        ["---", "---", "---:", "---:", "---:", "---"],
    ]
    for group, group_rows in groups.items():
        for byte_range in dict.fromkeys(row.byte_range for row in group_rows):
            ratios = [
                (compute_ratios(row)["copy / torch_resize"], f"{row.case}, {row.direction}")
                for row in group_rows
                if row.byte_range == byte_range
            ]
            mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
            worst, case = min(ratios)
            lines.append([group, byte_range, str(len(ratios)), f"{mean:.0%}", f"{worst:.0%}", case])
    return f"Speed as a share of a copy's.\n\n{format_markdown_table(lines)}" if rows else ""


def format_markdown_table(lines: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def main(results_path: str) -> None:
    results = json.loads(Path(results_path).read_text())
    print(f"# {results['hardware']}, torch {results['torch']}\n")
    print("Written by `benchmarks.report`. [The method](../performance.md#method) has the columns.")
    if "seed" in results:
        print(f"The random shapes come from `--seed {results['seed']}`.")
    suites = {suite: [Row(**row) for row in rows] for suite, rows in results["suites"].items()}
    if summary := format_sweep_summary([*itertools.chain(*suites.values())]):
        print(f"\n## Summary of the sweeps\n\n{summary}")
    for suite, rows in suites.items():
        print(f"\n## {suite}\n\n{format_table(rows)}")


if __name__ == "__main__":
    main(*sys.argv[1:])

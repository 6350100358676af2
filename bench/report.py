#!/usr/bin/env python3
"""Turn the JSON of `heddle_bench --benchmark_out=FILE` into Markdown tables.

A row's error is ||found - expected|| / ||expected|| over a sample of the output, against double.
"""

import argparse
import json
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CONTEST_PREFIX = "triangle_update/f16_"
CONTEST_SHAPES = 7
HEADINGS = [
    "Workload",
    "Input",
    "Heddle µs",
    "Error",
    "GB/s",
    "Scratch MB",
    "Share of limit",
    "Also in this run, µs",
    "Measured apart, µs",
]
ALIGNMENTS = ["---", "---", "--:", "--:", "--:", "--:", "--:", "---", "---"]


@dataclass(frozen=True)
class Result:
    """One benchmark's figures, with times in µs; None where a figure does not apply."""

    workload: str
    solver: str
    failed: bool
    time: float
    error: float | None
    worst_error: float | None
    input: str
    bandwidth: float | None
    scratch_bytes: float
    share_of_limit: float | None
    least_bytes: float
    recorded_peer: str
    recorded_peer_time: float | None


def parse_result(entry: dict[str, Any]) -> Result:
    workload, _, solver = entry["run_name"].rpartition("/")
    described_input, _, recorded_peer = entry.get("label", "").partition(" | ")
    return Result(
        workload=workload,
        solver=solver,
        failed=entry.get("error_occurred", False),
        time=entry["real_time"],
        error=entry.get("relative_error"),
        worst_error=entry.get("worst_error"),
        input=described_input,
        bandwidth=entry.get("gb_per_second"),
        scratch_bytes=entry.get("scratch_bytes", 0),
        share_of_limit=entry.get("share_of_limit"),
        least_bytes=1e3 * entry.get("gb_per_second", 0) * entry["real_time"],
        recorded_peer=recorded_peer,
        recorded_peer_time=entry.get("recorded_peer_us"),
    )


def group_by_workload(entries: list[dict[str, Any]]) -> dict[str, dict[str, Result]]:
    """Results by workload and solver. Of repetitions the median counts, unless one failed."""
    workloads: dict[str, dict[str, Result]] = defaultdict(dict)
    for entry in entries:
        result = parse_result(entry)
        earlier = workloads[result.workload].get(result.solver)
        if entry.get("aggregate_name", "median") == "median" and not (earlier and earlier.failed):
            workloads[result.workload][result.solver] = result
    return workloads


def format_time(time: float | None) -> str:
    if time is None:
        return ""
    return f"{time:.1f}" if time < 100 else f"{time:.0f}"


def format_megabytes(count: float) -> str:
    return f"{count / 1e6:.2g}" if count < 1e7 else f"{count / 1e6:.0f}"


def format_error(error: float | None) -> str:
    if error is None:
        return ""
    return f"{error:.1e}" if error else "0"


def format_ratios(ratios: dict[str, float]) -> str:
    return ", ".join(f"`{name}` {ratio:.2f}x" for name, ratio in ratios.items())


def time_of(result: Result) -> str:
    return "failed" if result.failed else format_time(result.time)


def fastest_peer(solvers: dict[str, Result]) -> Result | None:
    peers = [each for each in solvers.values() if not each.solver.startswith("heddle") and not each.failed]
    return min(peers, key=lambda each: each.time) if peers else None


def other_solvers(solvers: dict[str, Result]) -> str:
    others = [each for each in solvers.values() if each.solver != "heddle" and not each.failed]
    return ", ".join(f"{each.solver} {format_time(each.time)}" for each in others)


def peer_measured_apart(solvers: dict[str, Result]) -> str:
    """The peer on record, unless this run timed the same library."""
    heddle = solvers["heddle"]
    libraries = tuple(name.partition("_")[0] for name in solvers)
    if not heddle.recorded_peer_time or heddle.recorded_peer.lower().startswith(libraries):
        return ""
    return f"{heddle.recorded_peer}: {format_time(heddle.recorded_peer_time)}"


def table_row(solvers: dict[str, Result]) -> list[str]:
    heddle = solvers["heddle"]
    return [
        f"`{heddle.workload}`",
        heddle.input,
        time_of(heddle),
        format_error(heddle.error),
        f"{heddle.bandwidth:.0f}" if heddle.bandwidth else "",
        format_megabytes(heddle.scratch_bytes),
        f"{heddle.share_of_limit:.0%}" if heddle.share_of_limit else "",
        other_solvers(solvers),
        peer_measured_apart(solvers),
    ]


def caption(context: dict[str, Any], ceilings: dict[str, Result]) -> str:
    parts = [f"Measured on {context['gpu']}"]
    if (scale := float(context["scale"])) != 1:
        parts.append(f"leading sizes and limits are scaled for a factor of {scale:g}")
    if (launch := ceilings.get("launch")) and not launch.failed:
        parts.append(f"an empty kernel takes {format_time(launch.time)} µs")
    if (copy := ceilings.get("copy")) and not copy.failed:
        parts.append(f"a copy moves {copy.bandwidth:.0f} GB/s")
    return "; ".join(parts) + "."


def contest_summary(results: list[Result]) -> str:
    """The geometric mean over the shapes of GPU MODE's trimul contest; empty if none of them ran."""
    shapes = [each for each in results if each.workload.startswith(CONTEST_PREFIX)]
    if not shapes:
        return ""
    subject = f"the {CONTEST_SHAPES} `{CONTEST_PREFIX}*` shapes"
    times = [each.time for each in shapes if not each.failed]
    if len(times) != CONTEST_SHAPES:
        return f"No geometric mean: only {len(times)} of {subject} have a time."
    return f"The geometric mean of {subject} is {format_time(statistics.geometric_mean(times))} µs."


def spmm_summary(workloads: dict[str, dict[str, Result]]) -> str:
    """The speed-up over this run's best cuSPARSE algorithm, and the cost of gcn_norm; empty if neither was timed."""
    speed_ups: dict[str, float] = {}
    norm_costs: dict[str, float] = {}
    for name, solvers in workloads.items():
        heddle = solvers.get("heddle")
        if not name.startswith("spmm/") or not heddle or heddle.failed:
            continue
        if peer := fastest_peer(solvers):
            speed_ups[name] = peer.time / heddle.time
        if (norm := solvers.get("heddle_gcn_norm")) and not norm.failed:
            norm_costs[name] = norm.time / heddle.time

    sentences = []
    if speed_ups:
        sentences.append(
            f"On the {len(speed_ups)} `spmm` rows timed beside cuSPARSE, the geometric mean of the speed-up over its "
            f"best algorithm is {statistics.geometric_mean(speed_ups.values()):.2f}x."
        )
    if slower := {name: ratio for name, ratio in speed_ups.items() if ratio < 1}:
        sentences.append(f"Slower than cuSPARSE, with their speed-ups: {format_ratios(slower)}.")
    elif speed_ups:
        sentences.append("None is slower.")
    if norm_costs:
        sentences.append(f"Time with `gcn_norm` over time with stored values: {format_ratios(norm_costs)}.")
    return " ".join(sentences)


def distance_summary(workloads: dict[str, dict[str, Result]]) -> str:
    """The worst sampled error of each way to take distances in many dimensions; empty if none was timed."""
    ways = ["heddle", "cublas"]
    rows = [
        f"| `{name}` | " + " | ".join(format_error(solvers[way].worst_error) for way in ways) + " |"
        for name, solvers in workloads.items()
        if name.startswith("pairwise_distance/") and all(way in solvers for way in ways)
    ]
    head = ["| Worst sampled error | " + " | ".join(ways) + " |", "| --- | --: | --: |"]
    return "\n".join(head + rows) if rows else ""


def table(rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def workloads_section(document: dict[str, Any]) -> str:
    workloads = group_by_workload(document["benchmarks"])
    timed = [solvers for solvers in workloads.values() if "heddle" in solvers]
    parts = [
        caption(document["context"], workloads.get("ceiling", {})),
        table([HEADINGS, ALIGNMENTS, *map(table_row, timed)]),
        spmm_summary(workloads),
        contest_summary([solvers["heddle"] for solvers in timed]),
        distance_summary(workloads),
    ]
    return "\n\n".join(part for part in parts if part)


def larger_section(usual: dict[str, Any], *documents: dict[str, Any]) -> str:
    """Scaled runs beside the usual one. A workload's size is the least bytes that it must move."""
    before = group_by_workload(usual["benchmarks"])
    rows = [["Workload", "Times the size", "Times the time", "Scratch MB", "At the usual size"], ["---", *["--:"] * 4]]
    for document in documents:
        for name, solvers in group_by_workload(document["benchmarks"]).items():
            large, small = solvers.get("heddle"), before[name].get("heddle")
            if large and small and large.least_bytes and small.least_bytes:
                growth = [f"{large.least_bytes / small.least_bytes:.1f}", f"{large.time / small.time:.1f}"]
                rows.append([f"`{name}`", *growth, *(format_megabytes(each.scratch_bytes) for each in (large, small))])
    return table(rows)


def read_section(section: Callable[..., str], *paths: Path) -> str:
    try:
        return section(*(json.loads(path.read_text(encoding="utf-8")) for path in paths))
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"{' or '.join(map(str, paths))}: not the JSON output of heddle_bench: {error!r}")


def rewrite(page: Path, sections: dict[str, str]) -> None:
    """Puts each section between its two comments."""
    text = page.read_text(encoding="utf-8")
    for name, section in sections.items():
        place = re.search(f"<!-- {name} -->\n(.*)<!-- end of {name} -->", text, re.DOTALL)
        if not place:
            sys.exit(f"{page}: lacks the lines <!-- {name} --> and <!-- end of {name} -->")
        text = f"{text[: place.start(1)]}{section}\n{text[place.end(1) :]}"
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="written by heddle_bench --benchmark_out=FILE")
    parser.add_argument("--larger", type=Path, nargs="+", help="written by heddle_bench with a --scale")
    parser.add_argument("--page", type=Path, help="rewrite the tables of this page, and do not print them")
    arguments = parser.parse_args()
    try:
        sections = {"workloads": read_section(workloads_section, arguments.file)}
        if arguments.larger:
            sections["larger"] = read_section(larger_section, arguments.file, *arguments.larger)
        if arguments.page:
            rewrite(arguments.page, sections)
        else:
            print("\n\n".join(sections.values()))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time every workload in Heddle, eager PyTorch and torch.compile, and draw the speed-ups.

It needs a GPU, the package in python/, and Matplotlib for the chart.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from pytorch_workloads import WORKLOADS, Problem
from torch import Tensor

Times = dict[str, float]


class Stopwatch:
    """Times as heddle_bench does: by events, with L2 flushed and the stream held until the call is enqueued."""

    LONGEST_HOLD = 2**25  # in cycles; a call that synchronises outlasts any

    def __init__(self) -> None:
        self.flush = torch.zeros(torch.cuda.get_device_properties().L2_cache_size)  # four times its size

    def once(self, call: Callable[[], Tensor], hold: int) -> tuple[float, bool]:
        """The time in µs, and whether the GPU had to wait for the host."""
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(hold)
        self.flush.sum()
        start.record()
        call()
        stop.record()
        waited = start.query()
        stop.synchronize()
        return 1e3 * start.elapsed_time(stop), waited

    def median(self, call: Callable[[], Tensor]) -> float:
        hold = 2**19
        while (first := self.once(call, hold))[1] and hold < self.LONGEST_HOLD:
            hold *= 4
        runs = int(min(max(20_000 / first[0], 5), 51)) | 1
        return statistics.median(self.once(call, 2 * hold)[0] for _ in range(runs))


def time_problem(problem: Problem, watch: Stopwatch) -> Times:
    torch.compiler.reset()
    compiled = torch.compile(problem.to_compile or problem.eager, fullgraph=True, dynamic=False)
    expected = problem.eager().float()
    times = {}
    for way, call in {"heddle": problem.heddle, "eager": problem.eager, "compiled": compiled}.items():
        error = float((call().float() - expected).norm() / expected.norm())
        if not error <= problem.tolerance:
            raise RuntimeError(f"{way} differs from eager PyTorch by {error:.1e}")
        times[way] = watch.median(call)
    return times


def draw(gpu: str, version: str, results: dict[str, Times], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.21 * len(results)), layout="constrained")
    panel = figure.add_subplot()
    ratios = [min(times["eager"], times["compiled"]) / times["heddle"] for times in results.values()]
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
    panel.barh(list(results), [ratio - 1 for ratio in ratios], left=1, color=colours)
    over_eager = [times["eager"] / times["heddle"] for times in results.values()]
    panel.plot(over_eager, list(results), "|", color="black", label="over eager PyTorch alone")
    for row, (ratio, colour) in enumerate(zip(ratios, colours, strict=True)):
        panel.text(0.52, row, f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x", color=colour, va="center", size=9)
    panel.axvline(1, color="grey")
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set(xlim=(min(0.5, 0.9 * min(ratios)), None), ylim=(len(results), -1))
    panel.tick_params(labelsize=9)
    panel.legend(loc="upper right")
    figure.suptitle(f"Speed-up over the faster of eager PyTorch {version} and torch.compile; losses in red\n{gpu}")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="for the times in µs, as JSON that report.py reads")
    parser.add_argument("--chart", type=Path, help="such as speed_ups.png")
    parser.add_argument("--filter", type=re.compile, default="", help="a regular expression that chooses workloads")
    arguments = parser.parse_args()
    names = [name for name in WORKLOADS if arguments.filter.search(name)]
    if not names:
        parser.error("no workload matches the filter")
    if not torch.cuda.is_available():
        sys.exit("no CUDA GPU was found, and the benchmarks need one")

    torch.set_default_device("cuda")
    torch.set_grad_enabled(False)
    watch = Stopwatch()
    gpu, version = torch.cuda.get_device_name(), torch.__version__.partition("+")[0]
    results: dict[str, Times] = {}
    try:
        for name in names:
            torch.manual_seed(0)
            try:
                results[name] = time_problem(WORKLOADS[name](), watch)
            except RuntimeError as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                continue
            print(f"{name:28}", *(f"{way} {time:<9.1f}" for way, time in results[name].items()), flush=True)
            arguments.file.write_text(json.dumps({"gpu": gpu, "pytorch": version, "workloads": results}), "utf-8")
        if arguments.chart and results:
            draw(gpu, version, results, arguments.chart)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    if len(results) < len(names):
        sys.exit(f"{len(names) - len(results)} of the workloads failed")


if __name__ == "__main__":
    main()

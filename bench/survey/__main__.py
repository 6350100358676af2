"""Draw random shapes, types, layouts and data. Check each result, time it in both directions beside PyTorch and against
an H100's limit, and print the worst cases first. Only a wrong result makes the exit status 1.
"""

import argparse
import json
import sys
import time
import warnings
from dataclasses import asdict
from pathlib import Path

import torch
from report import rewrite

from .case import draw_case
from .families import FAMILIES
from .measure import Measurement, Stopwatch, Surveyor
from .stopwatch import GpuStopwatch, time_on_cpu
from .verdict import LEAST_CASES, findings, summary_table, worst_cases


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/dev survey", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"of {', '.join(FAMILIES)}; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=LEAST_CASES, metavar="N", help="how many for each family")
    parser.add_argument("--case", type=int, nargs="+", metavar="N", help="only these")
    parser.add_argument("--worst", type=int, default=3, metavar="N", help="how many to print for each family")
    parser.add_argument("--tiny", action="store_true", help="check tiny shapes on the CPU, where times mean nothing")
    parser.add_argument("--compiled", action="store_true", help="take torch.compile as the forward peer, which is slow")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write every measurement as JSON")
    parser.add_argument(
        "--load", type=Path, nargs="+", metavar="FILE", help="report on saved runs, and measure nothing"
    )
    parser.add_argument("--picture", type=Path, metavar="FILE", help="draw the speed-ups")
    parser.add_argument("--page", type=Path, metavar="FILE", help="rewrite the survey's table in this page")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.families if name not in FAMILIES]:
        parser.error(f"there is no family {unknown[0]!r}: choose from {', '.join(FAMILIES)}")
    if arguments.cases < 1:
        parser.error("--cases must be at least 1")
    if not (arguments.tiny or arguments.load or torch.cuda.is_available()):
        parser.error("no CUDA GPU was found, and only --tiny and --load work without one")
    return arguments


def run(arguments: argparse.Namespace) -> tuple[str, list[Measurement]]:
    """What was measured against what, and the measurements."""
    torch.set_default_device("cpu" if arguments.tiny else "cuda")
    watch: Stopwatch = time_on_cpu if arguments.tiny else GpuStopwatch()
    peer = "torch.compile of" if arguments.compiled else "eager"
    device = "the CPU" if arguments.tiny else torch.cuda.get_device_name()
    title = f"Seed {arguments.seed} on {device}, against {peer} PyTorch {torch.__version__.partition('+')[0]}"
    measurements = []
    for name in arguments.families or FAMILIES:
        family, start = FAMILIES[name], time.perf_counter()
        for number in arguments.case or range(arguments.cases):
            case, is_large = draw_case(family, name, arguments.seed, number, arguments.tiny)
            found = Measurement(name, arguments.seed, number, str(case), is_large, family.work(case).limit(case.dtype))
            try:
                Surveyor(family, watch, arguments.compiled).measure(case, found)
            except RuntimeError as error:
                found.failure = str(error).partition("\n")[0]
            measurements.append(found)
            if arguments.save:  # after each case, so that an interrupted run loses nothing
                document = {"title": title, "cases": list(map(asdict, measurements))}
                arguments.save.write_text(json.dumps(document), encoding="utf-8")
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return title, measurements


def load(paths: list[Path]) -> tuple[str, list[Measurement]]:
    titles, measurements = {}, []
    for path in paths:
        try:
            document = json.loads(path.read_text(encoding="utf-8"))
            titles[document["title"]] = path
            measurements += [Measurement(**each) for each in document["cases"]]
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path}: not written by --save: {error!r}")
    return "; ".join(titles), measurements


def main() -> None:
    arguments = parse_arguments()
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
    try:
        title, measurements = load(arguments.load) if arguments.load else run(arguments)
        families: dict[str, list[Measurement]] = {}
        for each in measurements:
            if each.family in (arguments.families or FAMILIES):
                families.setdefault(each.family, []).append(each)
        command = "scripts/dev survey" + " --tiny" * arguments.tiny + " --compiled" * arguments.compiled
        for name, cases in families.items():
            print(f"The worst of {name}:\n{worst_cases(cases, arguments.worst, command)}\n")
        summary = f"{title}.\n\n{summary_table(families)}"
        print(summary)
        if arguments.page:
            rewrite(arguments.page, {"survey": summary})
        if arguments.picture:
            from .picture import draw  # only this needs Matplotlib

            draw(families, title, arguments.picture)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    sys.exit(any(finding.is_wrong for each in measurements for finding in findings(each)))


main()

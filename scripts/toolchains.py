#!/usr/bin/env python3
"""Compile every call for each toolchain, and fail on a warning or, for Hopper, a register spill. It needs no GPU."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NVCC = os.environ.get("CUDACXX", "nvcc")
STRICT = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]
NO_SPILLS = "-Xptxas=--warn-on-spills"


@dataclass(frozen=True)
class Toolchain:
    architecture: str
    element: str = "float"
    standard: int = 17
    flags: tuple[str, ...] = ()
    is_cuda_12: bool = False
    is_in_short_list: bool = False

    def __str__(self) -> str:
        toolkit = ["CUDA 12"] if self.is_cuda_12 else []
        return " ".join([*toolkit, f"sm_{self.architecture}", self.element, f"C++{self.standard}", *self.flags])

    @property
    def bans_spills(self) -> bool:
        """The launch bounds are tuned for Hopper and CUDA 13. Elsewhere, a spill may be the faster choice."""
        return self.architecture == "90a" and not self.is_cuda_12

    def may_spill(self, source: Path) -> bool:
        """These spill a few registers outside their products.

        A main loop's sums in double fill half of the registers. The tiled Cholesky factorisation and the mixture's
        scoring in many dimensions are held to 128, so that two of their blocks share a multiprocessor.
        """
        multiplies = (
            source.stem.startswith(("gated_linear", "triangle", "pairwise")) or source.stem == "nearest_neighbors"
        )
        is_held = source.stem == "cholesky" or source.stem.startswith("mixture")
        return not self.bans_spills or (self.element == "double" and multiplies) or is_held

    def command(self, nvcc: str) -> list[str]:
        return [
            nvcc,
            "-O3",
            f"-std=c++{self.standard}",
            f"-gencode=arch=compute_{self.architecture},code=sm_{self.architecture}",
            f"-DHEDDLE_ELEMENT={self.element}",
            f"-I{ROOT / 'include'}",
            *self.flags,
        ]


TOOLCHAINS = [
    Toolchain("90a", is_in_short_list=True),
    Toolchain("90a", "__nv_bfloat16", 20, is_in_short_list=True),
    Toolchain("75", "__half", flags=("-Xcompiler=-fno-exceptions",), is_cuda_12=True, is_in_short_list=True),
    Toolchain("90a", "double"),
    Toolchain("90a", "__half", is_cuda_12=True),
    Toolchain("75", "__half"),
    Toolchain("80", "float", 20),
    Toolchain("100", "__nv_bfloat16"),
    Toolchain("120", flags=("-Xcompiler=-fno-exceptions",)),
]


def compile_together(command: list[str], sources: list[Path]) -> str:
    """What the compiler says against them, if anything. As one file, they share the time for parsing headers."""
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder, "unit.cu")
        unit.write_text("".join(f'#include "{source}"\n' for source in sources), encoding="utf-8")
        result = subprocess.run([*command, "-c", unit, "-o", Path(folder, "unit.o")], capture_output=True, text=True)
    complaint = result.stdout + result.stderr or (f"exit status {result.returncode}" if result.returncode else "")
    return subprocess.run(["c++filt"], input=complaint, capture_output=True, text=True, check=True).stdout


def check(toolchains: list[Toolchain], sources: list[Path], cuda_12: Path | None) -> bool:
    def check_one(toolchain: Toolchain) -> bool:
        if toolchain.is_cuda_12 and not cuda_12:
            print(f"{toolchain}: skipped without --cuda-12", flush=True)
            return True
        command = toolchain.command(str(cuda_12) if toolchain.is_cuda_12 else NVCC)
        complaint = ""
        for may_spill, flags in ((True, []), (False, [NO_SPILLS])):
            if group := [source for source in sources if toolchain.may_spill(source) == may_spill]:
                complaint += compile_together([*command, *STRICT, *flags], group)
        print(f"{toolchain}: {'FAILED' if complaint else 'ok'}\n{complaint}", end="", flush=True)
        return not complaint

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check_one, toolchains)))


def print_times(sources: list[Path], repeats: int) -> None:
    def seconds(source: Path, macro: str) -> float:
        start = time.perf_counter()
        if complaint := compile_together(Toolchain("90a", flags=(f"-D{macro}",)).command(NVCC), [source]):
            sys.exit(complaint)
        return time.perf_counter() - start

    macros = ("HEDDLE_STATIC_EXTENTS", "HEDDLE_EXPLICIT_TILE", "HEDDLE_RUN_TIME_DISPATCH")
    cases = [
        (source, macro)
        for source in sources
        for macro in macros
        if macro != "HEDDLE_EXPLICIT_TILE" or "with_tile" in source.read_text(encoding="utf-8")
    ]
    # Whole passes are repeated, so that a slow spell of the machine spoils only one time of each case.
    passes = [{case: seconds(*case) for case in cases} for _ in range(repeats)]
    medians = {case: f"{statistics.median(each[case] for each in passes):.1f}" for case in cases}
    print("| Call | Static extents | Explicit tile | Run-time dispatch |\n|---|--:|--:|--:|")
    for source in sources:
        print(f"| `{source.stem}` |", *(f"{medians.get((source, macro), '')} |" for macro in macros))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=re.compile, default="", help="a regular expression that chooses calls")
    parser.add_argument("--toolchains", type=re.compile, default="", help="one that chooses toolchains, such as sm_80")
    parser.add_argument("--short", action="store_true", help="only the toolchains that CI compiles")
    parser.add_argument("--cuda-12", type=Path, help="the nvcc of a CUDA 12 toolkit")
    parser.add_argument("--times", action="store_true", help="instead, print the seconds that each call takes alone")
    parser.add_argument("--repeats", type=int, choices=range(1, 10), default=3, help="each time is their median")
    arguments = parser.parse_args()
    sources = [each for each in sorted(ROOT.glob("test/toolchains/*.cu")) if arguments.calls.search(each.stem)]
    toolchains = [each for each in TOOLCHAINS if arguments.toolchains.search(str(each))]
    toolchains = [each for each in toolchains if each.is_in_short_list or not arguments.short]
    if not sources or not toolchains:
        parser.error("nothing matches")
    if arguments.times:
        print_times(sources, arguments.repeats)
    elif not check(toolchains, sources, arguments.cuda_12):
        sys.exit(1)


if __name__ == "__main__":
    main()

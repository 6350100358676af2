#!/usr/bin/env python3
"""Check that programs written against the release still build and run with today's headers.

The release's tree is unpacked from Git, and its include/ is replaced with today's. Its examples are then built and put
through its own tests of them, and the snippets of its manual are compiled.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from headers import LIBRARY, ROOT, included_by, public_declarations

RELEASE = "3f8256f4de281930bb321fe06fb3470560ea111e"
NVCC = os.environ.get("CUDACXX", "nvcc")
PUBLIC_MACRO = re.compile(r"^#define (HEDDLE_(?:VERSION\w*|HOST_DEVICE|DEVICE|UNROLL|HAS_WGMMA))\b", re.MULTILINE)


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    """Returns what the command prints, and ends the check with that if the command fails."""
    environment = {**os.environ, "CCACHE_BASEDIR": str(cwd)}  # a source that is still the same is not compiled again
    result = subprocess.run(
        command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\ncompatibility: failed: {' '.join(map(str, command))}")
    return result.stdout


def has_release() -> bool:
    return bool(shutil.which("git")) and not subprocess.call(
        ["git", "cat-file", "-e", f"{RELEASE}^{{commit}}"], cwd=ROOT, stderr=subprocess.DEVNULL
    )


def unpack_release(tree: Path) -> None:
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir(parents=True)
    run("git", "archive", "--output", tree / "release.tar", RELEASE)
    run("tar", "-xf", "release.tar", cwd=tree)


def public_names(header: Path) -> set[str]:
    text = header.read_text(encoding="utf-8")
    return {f"{each.namespace}::{each.name}" for each in public_declarations(text)} | set(PUBLIC_MACRO.findall(text))


def names_through(library: Path, header: str) -> set[str]:
    return {name for each in included_by(library, header) for name in public_names(library / each)}


def lost_names(released: Path, today: Path) -> Iterator[str]:
    """A header must still give the public names that it declared, and a wrapper the options that it brought in."""
    for path in sorted(released.rglob("*.cuh")):
        header = path.relative_to(released).as_posix()
        promised = public_names(path)
        if "/" not in header:
            promised |= {name for name in names_through(released, header) if name.count("::") == 1}
        if promised and not (today / header).exists():
            yield f"<heddle/{header}> is gone"
        elif promised and (lost := promised - names_through(today, header)):
            yield f"<heddle/{header}> no longer gives {', '.join(sorted(lost))}"


def lost_flags(released: Path, today: Path) -> Iterator[str]:
    def flags(program: Path) -> set[str]:
        return set(re.findall(r"(?<![\w-])--\w[\w-]*", run(program, "--help")))

    for program in sorted(released.iterdir()):
        if not program.is_file() or not os.access(program, os.X_OK):
            continue
        if not (today / program.name).exists():
            yield f"the example {program.name} is gone"
        elif lost := flags(program) - flags(today / program.name):
            yield f"the example {program.name} no longer takes {', '.join(sorted(lost))}"


def require_none(faults: Iterator[str]) -> None:
    if found := list(faults):
        sys.exit("\n".join(f"compatibility: {fault}" for fault in found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that holds today's examples")
    parser.add_argument("cmake_flags", nargs=argparse.REMAINDER, help="those that it was configured with")
    arguments = parser.parse_args()
    if not has_release():
        print(f"compatibility: skipped, since this is not a Git clone whose history holds {RELEASE[:7]}")
        return

    build = arguments.build.resolve()
    tree = build / "release"
    unpack_release(tree)
    require_none(lost_names(tree / "include" / "heddle", LIBRARY))
    print("compatibility: the release's headers give their public names", flush=True)

    shutil.rmtree(tree / "include")
    shutil.copytree(ROOT / "include", tree / "include")
    (tree / ".deps").symlink_to(ROOT / ".deps")
    parts = ["-DHEDDLE_BUILD_EXAMPLES=ON", "-DHEDDLE_BUILD_TESTS=ON", "-DHEDDLE_BUILD_BENCHMARKS=OFF"]
    run("cmake", "-B", "build", *arguments.cmake_flags, *parts, cwd=tree)
    run("cmake", "--build", "build", "--target", "heddle_example_tests", cwd=tree)
    run("ctest", "--test-dir", "build/test/examples", "--output-on-failure", "--no-tests=error", cwd=tree)
    require_none(lost_flags(tree / "build" / "examples", build / "examples"))
    print("compatibility: the release's examples build and pass its tests, and today's take their flags", flush=True)

    snippets = ["-Iinclude", "-Itest", "-Ibuild/test/snippets", "--extended-lambda", "-w", "build/test/snippets/all.cu"]
    syntax_only = ["-gencode=arch=compute_90a,code=compute_90a", "-fdevice-syntax-only", "-Xcompiler=-fsyntax-only"]
    run(NVCC, "-std=c++17", *snippets, *syntax_only, "-c", "-o", "build/snippets.o", cwd=tree)
    print("compatibility: the snippets of the release's manual compile")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Check the headers' layering, and that public names, kernels and assembly lie in the layers meant for them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from headers import INCLUDE, LIBRARY, ROOT, public_declarations

# A header may include those of its own layer and of earlier ones.
LAYERS = ["core", "arch", "functors", "thread", "warp", "block", "common", "family", "wrappers"]
PRIVATE_LAYERS = {"arch", "common", "family"}


def layer_of(header: Path) -> str:
    if header.parts[0] == "detail":
        return "common" if header.parts[1] == "common" else "family"
    return header.parent.name or "wrappers"


def include_fault(header: Path, other: Path) -> str | None:
    if LAYERS.index(layer_of(other)) > LAYERS.index(layer_of(header)):
        return f"{header.parent}/ may not include {other}"
    is_foreign = layer_of(header) == layer_of(other) == "family" and header.parent != other.parent
    if is_foreign and other.name != "launch.cuh":
        return f"a family may use another only through {other.with_name('launch.cuh')}"
    return None


def faults_of(header: Path) -> Iterator[tuple[int, str]]:
    layer = layer_of(header)
    text = (LIBRARY / header).read_text(encoding="utf-8")
    for number, line in enumerate(text.splitlines(), start=1):
        if (included := INCLUDE.match(line)) and (fault := include_fault(header, Path(included[1]))):
            yield number, fault
        if layer != "arch" and re.search(r"\basm\b", line):
            yield number, "inline assembly belongs in arch/"
        if layer != "family" and layer != "common" and re.match(r"(static )?__global__", line):
            yield number, "a kernel belongs in detail/"
    declarations = list(public_declarations(text))
    if layer in ("functors", "thread", "warp", "block") and not declarations:
        yield 1, "a header with no public name belongs in detail/"
    if layer in PRIVATE_LAYERS:
        yield from ((each.line, f"{each.name} must be in heddle::detail") for each in declarations)


def main() -> None:
    faults = [
        f"{path.relative_to(ROOT)}:{number}: {fault}"
        for path in sorted(LIBRARY.rglob("*.cuh"))
        for number, fault in faults_of(path.relative_to(LIBRARY))
    ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()

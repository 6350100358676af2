"""Reads what a header includes and declares. It relies on the indentation that clang-format gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = ROOT / "include" / "heddle"

INCLUDE = re.compile(r"^#include <heddle/(.+)>", re.MULTILINE)
# The first line of a declaration at namespace scope, after any template header.
DECLARATION = re.compile(
    r"(?:inline constexpr )?(?:struct|class|enum class|using) (?:alignas\(\w+\) |\[\[\w+\]\] )?(\w+)"
    r"|inline constexpr \S+ (\w+)"
    r"|[A-Za-z_][^(=]*[ *&](\w+)\("
)


@dataclass(frozen=True)
class Declaration:
    line: int
    namespace: str
    name: str


def public_declarations(text: str) -> Iterator[Declaration]:
    """Those at namespace scope, outside `detail`."""
    namespaces: list[str] = []
    for number, line in enumerate(text.splitlines(), start=1):
        if opened := re.match(r"(?:inline )?namespace (\S+) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif any("detail" in each for each in namespaces) or re.match(r"template|class \w+;", line):
            continue
        elif declared := DECLARATION.match(line):
            yield Declaration(number, "::".join(namespaces), next(filter(None, declared.groups())))


def included_by(library: Path, header: str) -> set[str]:
    """The header itself, and every one of the library's that it brings in."""
    found = {header}
    pending = [header]
    while pending:
        new = set(INCLUDE.findall((library / pending.pop()).read_text(encoding="utf-8"))) - found
        found |= new
        pending += new
    return found

"""Holds measurements against the rules, and says how they did."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .measure import Measurement

DIRECTIONS = ("forward", "backward")
MOST_STEP = 1.5
MOST_SPATIAL_DATA_STEP = 2.5
LEAST_SHARE = 0.4
LEAST_CASES = 40


@dataclass(frozen=True, order=True)
class Finding:
    is_wrong: bool
    excess: float  # over what its rule allows, so that above 1 it fails
    rule: str
    text: str


def findings(each: Measurement) -> list[Finding]:
    """How the case stands with each rule, worst first."""
    found = [Finding(True, float("inf"), "result", f"failed: {each.failure}")] if each.failure else []
    for direction, error in each.errors.items():
        if error > 1:
            found.append(Finding(True, error, "result", f"the {direction} error is {error:.3g} times what is allowed"))
    for direction, theirs in each.theirs.items():
        ours = each.ours[direction]
        allowed = 2 * theirs + 30 if each.atomics == direction else 1.1 * theirs + 10
        text = f"{direction} takes {ours:.0f} µs, {ours / theirs:.2f} times PyTorch's {theirs:.0f}"
        found.append(Finding(False, ours / allowed, direction, text))
    for_data = MOST_SPATIAL_DATA_STEP if each.is_spatial else MOST_STEP
    for steps, most in ((each.steps, MOST_STEP), (each.data_steps, for_data)):
        for step, growth in steps.items():
            found.append(Finding(False, growth / most, "step", f"from {step}, it is {growth:.2f} times slower"))
    return sorted(found, reverse=True)


def speed_ups(cases: Sequence[Measurement], direction: str) -> list[tuple[Measurement, float]]:
    return [
        (each, each.theirs[direction] / each.ours[direction])
        for each in cases
        if direction in each.theirs and each.ours[direction] < float("inf")
    ]


def summary_table(families: dict[str, list[Measurement]]) -> str:
    means = ["Forward speed-up", "Backward speed-up", "Share of limit"]
    faults = ["Slower forward", "Slower backward", "Steps", "Wrong"]
    rows = [
        ["Family", "Cases", *means, *faults, "Passes"],
        ["---", *["--:"] * 8, "---"],
    ]
    for name, cases in families.items():
        ratios = [[ratio for _, ratio in speed_ups(cases, direction)] for direction in DIRECTIONS]
        shares = [each.limit / each.ours["forward"] for each in cases if each.is_large and each.ours]
        share = statistics.geometric_mean(shares) if shares else 0
        broken = [{finding.rule for finding in findings(each) if finding.excess > 1} for each in cases]
        counts = [sum(rule in rules for rules in broken) for rule in (*DIRECTIONS, "step", "result")]
        fails = any(counts) or (shares and share < LEAST_SHARE and not cases[0].is_spatial)
        rows.append(
            [
                f"`{name}`",
                str(len(cases)),
                *(f"{statistics.geometric_mean(each):.2f}x" if each else "" for each in ratios),
                f"{share:.0%}" if shares else "",
                *map(str, counts),
                "no" if fails else "yes" if len(cases) >= LEAST_CASES else "too few cases",
            ]
        )
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def worst_cases(cases: Sequence[Measurement], count: int, command: str) -> str:
    lines = []
    for each in sorted(cases, key=lambda each: findings(each)[:1], reverse=True)[:count]:
        found = findings(each)
        lines.append(f"  {each.case}")
        if each.ours:
            lines.append(f"    forward takes {each.ours['forward']:.1f} µs, and its limit is {each.limit:.3g}")
        lines += [f"    {finding.text}" for finding in [one for one in found if one.excess > 1] or found[:1]]
        lines.append(f"    {command} --seed {each.seed} --case {each.number} {each.family}")
    return "\n".join(lines)

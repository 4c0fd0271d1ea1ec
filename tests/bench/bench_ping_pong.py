"""What ptk record costs a program that does nothing but switch, beyond the kernel's own cost.

The speed of a shared machine drifts by more than the difference. So there are many short rounds,
and the tools are compared within each. PTK_ROUNDS=COUNT gives another number of them, and
PTK_EARLIER=PROGRAM adds another build."""

import math
import os
import statistics

from harness import DROP_PRIVILEGES, build, program
from measure import Tool, scratch_folder, time_in_turn

ROUND_TRIPS = 30_000
ROUNDS = int(os.environ.get("PTK_ROUNDS", 121))
GOAL = 10


def median_with_interval(values: list[float]) -> tuple[float, float, float]:
    """The ends are those of the sign test's 95% confidence interval."""
    ordered = sorted(values)
    outside = max(math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1, 0)
    return statistics.median(ordered), ordered[outside], ordered[-1 - outside]


def recorders() -> dict[str, Tool]:
    builds = {"ptk": program("ptk")}
    if os.environ.get("PTK_EARLIER"):
        builds["earlier"] = os.environ["PTK_EARLIER"]
    users = {"root": [], "ordinary user": DROP_PRIVILEGES} if os.geteuid() == 0 else {"you": []}

    def recorder(*words: object) -> Tool:
        return lambda target: [*words, "--", *target]

    return {
        f"{name}, {who}": recorder(*prefix, ptk, "record", "-o", f"{name} {who}.ptk")
        for name, ptk in builds.items()
        for who, prefix in users.items()
    }


def main() -> None:
    floor, measured = program("tests/bench/floor"), recorders()
    tools: dict[str, Tool] = {
        "alone": lambda target: target,
        "floor": lambda target: [floor, "switches", *target],
        **measured,
    }
    target = [build("record/waiting.c"), "ping-pong", ROUND_TRIPS]
    with scratch_folder() as folder:
        timings = time_in_turn(tools, target, folder, ROUNDS)
    walls = {name: [timing.target_wall for timing in timings[name]] for name in tools}
    alone = statistics.median(walls["alone"])

    def points(name: str, reference: str) -> tuple[float, float, float]:
        pairs = zip(walls[name], walls[reference])
        return median_with_interval([100 * (ours - theirs) / alone for ours, theirs in pairs])

    print(f"{ROUND_TRIPS:,} round trips through pipes on one CPU, {ROUNDS} rounds (95% intervals)")
    middle, low, high = points("floor", "alone")
    print(f"  switch records that nobody reads: {middle:+.1f}% ({low:.1f} to {high:.1f})")
    for name in measured:
        middle, low, high = points(name, "floor")
        verdict = "met" if middle <= GOAL else "MISSED"
        print(
            f"  {name}: {middle:+.1f} points over that floor ({low:.1f} to {high:.1f})"
            f" (goal {GOAL}: {verdict})"
        )

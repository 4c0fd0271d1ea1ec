"""The peak memory of record, report and diff on a million distinct stacks.

With PTK_EARLIER=PROGRAM, another build does the same, and must come to the same results.
PTK_STACKS=COUNT gives another size."""

import json
import os
from pathlib import Path

from harness import build, program
from measure import Command, print_ratio, run, scratch_folder

STACKS = int(os.environ.get("PTK_STACKS", 1_000_000))
GOAL = 1 / 4


def measured(command: Command, folder: Path) -> tuple[str, dict[str, float]]:
    output = run([program("tests/bench/timed"), "usage.json", *command], folder)
    return output, json.loads((folder / "usage.json").read_text())


def record(ptk: object, name: str, target: Command) -> Command:
    """The target gets only the time that ptk leaves on one CPU, so that no sample is lost."""
    cpu = min(os.sched_getaffinity(0))
    each_fault = ["-e", "page-faults", "-c", 1, "--call-graph", "dwarf,1024"]
    outputs = ["-o", f"{name}.ptk", "-o", f"{name}.svg"]
    idly = ["chrt", "--idle", 0, *target]
    return ["taskset", "-c", cpu, ptk, "record", *each_fault, *outputs, "--", *idly]


def function_rows(output: str) -> list[str]:
    return [line for line in output.splitlines() if line.endswith((" left", " right", " main"))]


def main() -> None:
    builds = {"ptk": program("ptk")}
    if os.environ.get("PTK_EARLIER"):
        builds["earlier"] = os.environ["PTK_EARLIER"]
    stacks = build("record/many_stacks.c")
    with scratch_folder() as folder:
        print(f"{STACKS:,} distinct stacks of 40 frames, with a page fault each")
        # The last build records what all of them read, as an earlier one may not know a later's.
        jobs = {
            "record": lambda ptk: record(ptk, "before", [stacks, STACKS]),
            "report": lambda ptk: [ptk, "report", "before.ptk"],
            "diff": lambda ptk: [ptk, "diff", "--tolerance", 1, "before.ptk", "after.ptk"],
        }
        run(record([*builds.values()][-1], "after", [stacks, STACKS, STACKS // 50]), folder)
        for job, command in jobs.items():
            outputs, peaks = [], []
            for name, ptk in builds.items():
                output, usage = measured(command(ptk), folder)
                megabytes = usage["peak"] / 1e6
                print(f"  {job}, {name}: {megabytes:,.0f} MB, {usage['cpu']:.1f} s of CPU")
                outputs.append(function_rows(output) if job == "report" else output)
                peaks.append(usage["peak"])
            if len(builds) > 1:
                print_ratio(job, peaks[0], peaks[1], GOAL)
                assert outputs[0] == outputs[1], f"the results of {job} differ"

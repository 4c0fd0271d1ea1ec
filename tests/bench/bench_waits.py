"""What recording waits adds to a run, over the same recording with --no-waits."""

import os
import statistics
from pathlib import Path

from harness import program
from measure import Command, Tool, ptk_record, ptk_report, run, scratch_folder, slowdown
from measure import time_in_turn

# Enough that loading symbols, which takes a fixed time, falls inside every run.
ENTRIES = 14000
PAIRS = 31


def users() -> dict[str, bool]:
    return {"root": False, "ordinary user": True} if os.geteuid() == 0 else {"this user": False}


def record(who: str, *options: str) -> Tool:
    return ptk_record(*options, "-o", f"{who}{len(options)}.ptk", ordinary=users()[who])


def with_and_without(title: str, target: Command, folder: Path) -> None:
    for who in users():
        tools = {"without": record(who, "--no-waits"), "with": record(who)}
        timings = time_in_turn(tools, target, folder, PAIRS)
        added = slowdown(timings["with"], timings["without"])
        print(f"  {title}, {who}: {added}", flush=True)


def disk_estimates(target: Command, folder: Path) -> None:
    seconds: dict[str, list[float]] = {who: [] for who in users()}
    for _ in range(7):
        for who in users():
            run(record(who)(target), folder)
            seconds[who].append(ptk_report(f"{who}0.ptk", folder)["time"]["wait_disk_s"])
    for who, values in seconds.items():
        print(f"  time found waiting for the disk, {who}: {statistics.median(values):.3f} s")


def main() -> None:
    with scratch_folder() as folder:
        tdb = [program("tdb"), folder / "trust"]
        run([*tdb, "init", "--count", ENTRIES], folder)
        run(["chmod", "-R", "a+rX", "trust"], folder)
        print(f"tdb check of {ENTRIES} files, {PAIRS} pairs (goals: 3% warm, 5% cold)")
        with_and_without("warm", [*tdb, "check"], folder)
        with_and_without("cold", [*tdb, "check", "--cold"], folder)
        disk_estimates([*tdb, "check", "--cold"], folder)

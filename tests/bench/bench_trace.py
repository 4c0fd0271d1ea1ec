"""How much a summary of system calls slows a program that makes a million of them."""

import json
import shutil

from harness import build, program
from measure import Command, Tool, median, print_ratio, scratch_folder, time_in_turn

CALLS = 1_000_000
ROUNDS = 3


def perf_trace(target: Command) -> Command:
    """perf needs tracefs mounted, which happens in a namespace of its own."""
    place = "/sys/kernel/tracing"
    script = f'test -d {place}/events || mount -t tracefs nodev {place}; exec "$@"'
    perf = ["perf", "trace", "-s", "-o", "perf.txt", "--", *target]
    return ["unshare", "--mount", "sh", "-ec", script, "sh", *perf]


def main() -> None:
    ptk = [program("ptk"), "trace", "-s", "--json", "-o", "ptk.json", "--"]
    tools: dict[str, Tool] = {"alone": lambda target: target, "ptk": lambda target: [*ptk, *target]}
    peers: dict[str, Tool] = {
        "perf": perf_trace,
        "strace": lambda target: ["strace", "-f", "-c", "-o", "strace.txt", *target],
    }
    for name, tool in peers.items():
        if shutil.which(name):
            tools[name] = tool
        else:
            print(f"skipped: {name} is not installed")
    with scratch_folder() as folder:
        timings = time_in_turn(tools, [build("trace/calls.c"), "many", CALLS], folder, ROUNDS)
        summary = json.loads((folder / "ptk.json").read_text())
    alone = median(timings.pop("alone"), "target_wall")
    added = {name: median(runs, "target_wall") - alone for name, runs in timings.items()}
    print(f"{CALLS:,} calls of getppid take {alone:.2f} s alone (median of {ROUNDS})")
    for name, runs in timings.items():
        around = median(runs, "added_wall")
        print(f"  {name}: {added[name]:.2f} s slower, and {around:.2f} s before and after it")
    seen = sum(row["calls"] for row in summary["syscalls"] if row["name"] == "getppid")
    print(f"  ptk's last run counted {seen:,} and lost {summary['lost']:,} records")
    for name, goal in ("perf", 1), ("strace", 0.1):
        if name in added:
            print_ratio(f"slowdown against {name}", added["ptk"], added[name], goal)

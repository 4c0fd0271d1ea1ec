"""Reading perf.data: its speed against perf script and on two cores, and its memory for 2 GB."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path

from harness import program
from measure import Command, peak_memory, print_ratio, ptk_report, run, scratch_folder
from workloads import compiler, cpython

ROUNDS = 5
CORE_ROUNDS = 9
LARGE_FILE = 2e9


def record(target: Command, folder: Path, *options: str) -> int:
    run([*"perf record -q -N -e cpu-clock -o perf.data".split(), *options, "--", *target], folder)
    return (folder / "perf.data").stat().st_size


def seconds(command: Command, folder: Path) -> float:
    start = time.monotonic()
    run(command, folder)
    return time.monotonic() - start


def compare(title: str, target: Command, folder: Path) -> None:
    size = record(target, folder, "--call-graph", "dwarf")
    fold = [program("ptk"), "export", "perf.data", "-o", "out.folded"]
    commands: dict[str, Command] = {
        "ptk": fold,
        "ptk --no-inline": [*fold, "--no-inline"],
        "perf": ["sh", "-c", "perf script --no-inline -i perf.data > /dev/null"],
    }
    rounds = [[seconds(command, folder) for command in commands.values()] for _ in range(ROUNDS)]
    medians = dict(zip(commands, map(statistics.median, zip(*rounds))))
    samples = ptk_report("perf.data", folder)["samples"]
    print(f"\n{title}: {samples} samples in {size / 1e6:.0f} MB")
    for name in ("ptk", "ptk --no-inline"):
        what = f"{name} ({medians[name]:.2f} s) to perf script ({medians['perf']:.2f} s)"
        print_ratio(what, medians[name], medians["perf"], 1 / 10)


def compare_cores(folder: Path) -> None:
    """Reads the latest recording on one CPU and on two. The replay includes naming, and the whole
    command also starts up and writes folded stacks."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        print("  two cores against one: left out, since there is only one")
        return
    export = [program("ptk"), "export", "perf.data", "--no-inline", "-o", "out.folded"]

    def measure(count: int) -> dict[str, float]:
        pinned = ["taskset", "-c", ",".join(map(str, cpus[:count]))]
        replay = json.loads(run([*pinned, program("tests/bench/replay"), "perf.data"], folder))
        return {**replay, "command": seconds([*pinned, *export], folder)}

    samples = ptk_report("perf.data", folder)["samples"]
    rounds = [(measure(1), measure(2)) for _ in range(CORE_ROUNDS)]
    one, two = (
        {key: statistics.median(each[key] for each in runs) for key in runs[0]}
        for runs in zip(*rounds)
    )
    speedup, serial = one["wall"] / two["wall"], 1e6 * two["serial"] / samples
    print(
        f"  replay of {samples} samples: {one['wall']:.3f} s on one core, {two['wall']:.3f} s on"
        f" two, {speedup:.2f} times as fast (goal 1.6: {'met' if speedup >= 1.6 else 'MISSED'})\n"
        f"  the whole command: {one['command']:.3f} s and {two['command']:.3f} s,"
        f" {one['command'] / two['command']:.2f} times as fast\n"
        f"  a sample: {1e6 * one['wall'] / samples:.2f} µs on one core, of which {serial:.2f} µs"
        f" are serial (goal 1: {'met' if serial <= 1 else 'MISSED'})\n"
        f"  that step alone could follow {1e6 / serial / 999:.0f} busy CPUs at 999 Hz",
        flush=True,
    )


def measure_memory(target: Command, folder: Path) -> None:
    """A compiler runs again and again until perf has written enough."""
    loop = f'while [ "$(stat -c %s perf.data)" -lt {LARGE_FILE:.0f} ]; do "$@"; done'
    options = ("--call-graph", "dwarf", "-F", "20000", "-m", "8M")
    size = record(["sh", "-c", loop, "sh", *target], folder, *options)
    print(f"\ng++ -O2 again and again: {size / 1e9:.1f} GB")
    for output in ("out.folded", "out.ptk"):
        peak = peak_memory([program("ptk"), "export", "perf.data", "-o", output], folder)
        print(f"  to {output}: peak memory {peak / 1e6:.0f} MB (goal 300)")


def main() -> None:
    if not shutil.which("perf"):
        print("perf is not on PATH")
        return
    with scratch_folder() as folder:
        compare("CPython", cpython(folder), folder)
        compare("g++ -O2", compiler(folder), folder)
        compare_cores(folder)
        measure_memory(compiler(folder), folder)
        compare_cores(folder)

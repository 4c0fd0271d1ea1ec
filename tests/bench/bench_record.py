"""ptk record against samply and against perf with its script step, on three programs. With
PTK_EARLIER=PROGRAM, also `ptk record -- true` against that build of ptk."""

import json
import os
import shlex
import shutil
import statistics
import time
from pathlib import Path
from unittest import mock

from harness import program
from measure import Command, Tool, median, peak_memory, print_ratio, ptk_record, ptk_report, run
from measure import scratch_folder, slowdown, time_in_turn
from workloads import compiler, cpython, large_program

SAME_WORK = ("--no-kernel", "--no-inline", "--no-waits", "--no-runtimes")
REPEATED, FIRST, SAME = "ptk, defaults", "ptk, first run", "ptk, same work"
PERF_ROUNDS = 3
TRUE_ROUNDS = 100
# The kernel goes on closing a recording's tracepoint after ptk has ended, and the next one would
# wait for that.
SETTLE_S = 0.15


def perf_pipeline(target: Command) -> Command:
    record = "perf record -q -e cpu-clock -F 999 --call-graph dwarf -o perf.data -- "
    script = "perf script --no-inline -i perf.data > perf.txt"
    return ["sh", "-c", f"{record}{shlex.join(map(str, target))} && {script}"]


def samply(target: Command) -> Command:
    return ["samply", "record", "-s", "--unstable-presymbolicate", "-r", 999, *target]


def with_cache(tool: Tool, cache: Path, emptied: bool = False) -> Tool:
    """The next command inherits the variable. A wrapper such as env would add to its time."""

    def prepare(target: Command) -> Command:
        if emptied:
            shutil.rmtree(cache, ignore_errors=True)
        os.environ["XDG_CACHE_HOME"] = str(cache)
        time.sleep(SETTLE_S)
        return tool(target)

    return prepare


def find_tools(folder: Path) -> dict[str, Tool]:
    same_work = ptk_record(*SAME_WORK, "-o", "same.ptk", "-o", "same.svg")
    tools: dict[str, Tool] = {
        "alone": lambda target: target,
        REPEATED: with_cache(ptk_record(), folder / "cache"),
        FIRST: with_cache(ptk_record(), folder / "empty-cache", emptied=True),
        SAME: with_cache(same_work, folder / "cache"),
    }
    if not shutil.which("samply"):
        print("samply is not on PATH, and is left out")
    elif int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        print("samply is left out: it needs kernel.perf_event_paranoid=1, set by hand for the run")
    else:
        tools["samply"] = samply
    if not shutil.which("perf"):
        print("perf is not on PATH, and is left out")
    return tools


def ptk_health(path: str, folder: Path) -> str:
    report = ptk_report(path, folder)
    health = report["health"]
    return f"{100 * health['whole'] / report['samples']:.2f}% whole, {health['lost']} lost"


def perf_health(folder: Path) -> str:
    """perf does not say; a stack counts as whole if it reaches an entry point."""
    samples = (folder / "perf.txt").read_text(errors="replace").strip().split("\n\n")
    entries = ("_start", "__libc_start", "start_thread", "clone")
    whole = sum(any(name in "".join(s.splitlines()[-3:]) for name in entries) for s in samples)
    lost = run(["perf", "script", "--show-lost-events", "-G", "-F", "tid"], folder).count("LOST")
    return f"{100 * whole / len(samples):.2f}% whole, {lost} losses"


def compare(title: str, target: Command, rounds: int, tools: dict[str, Tool], folder: Path) -> None:
    peak = peak_memory(tools[REPEATED](target), folder)  # which also fills the cache
    timings = time_in_turn(tools, target, folder, rounds)
    health = {REPEATED: ptk_health("profile.ptk", folder), SAME: ptk_health("same.ptk", folder)}
    if shutil.which("perf"):
        timings |= time_in_turn({"perf": perf_pipeline}, target, folder, PERF_ROUNDS)
        health["perf"] = perf_health(folder)
    added = {name: median(runs, "added_wall") for name, runs in timings.items()}
    cpu = {name: median(runs, "own_cpu") for name, runs in timings.items()}
    print(f"\n{title}: {median(timings['alone'], 'target_wall'):.2f} s alone, {rounds} rounds")
    for name in list(timings)[1:]:
        print(
            f"  {name:16} added wall {1000 * added[name]:6.0f} ms  own CPU {1000 * cpu[name]:6.0f}"
            f" ms  target {slowdown(timings[name], timings['alone'])}  {health.get(name, '')}"
        )
    if "samply" in timings:
        print_ratio("defaults, own CPU to samply's", cpu[REPEATED], cpu["samply"], 1 / 3)
        print_ratio("first run, own CPU to samply's", cpu[FIRST], cpu["samply"], 2 / 3)
        print_ratio("defaults, added wall to samply's", added[REPEATED], added["samply"], 1 / 10)
        print_ratio("same work, own CPU to samply's", cpu[SAME], cpu["samply"], 1 / 5)
    if "perf" in timings:
        print_ratio("defaults, added wall to perf's", added[REPEATED], added["perf"], 1 / 5)
        ours, theirs = ((folder / name).stat().st_size for name in ("profile.ptk", "perf.data"))
        print_ratio(f"file of {ours / 1000:.0f} kB to perf.data", ours, theirs, 1 / 100)
    print(f"  defaults, peak memory: {peak / 1e6:.0f} MB (goal 150)", flush=True)


def record_true(tool: Tool, folder: Path) -> tuple[float, bool]:
    """The CPU time of the whole command, and whether it took a sample."""
    run([program("tests/bench/timed"), "true.json", *tool(["true"])], folder)
    cpu = json.loads((folder / "true.json").read_text())["cpu"]
    return cpu, bool(ptk_report("profile.ptk", folder)["samples"])


def compare_on_true(now: Tool, folder: Path) -> None:
    """`true` runs for about one period, and only a run with a sample reads symbols. A median would
    show just one of the two cases."""
    tools = {"now": now}
    if "PTK_EARLIER" in os.environ:
        earlier = shutil.copy(os.environ["PTK_EARLIER"], folder / "earlier")
        tools["earlier"] = lambda target: [earlier, "record", "--", *target]
    rounds = [[record_true(tool, folder) for tool in tools.values()] for _ in range(TRUE_ROUNDS)]
    print(f"\nptk record -- true: mean CPU time, {TRUE_ROUNDS} rounds")
    cases = {"all runs": (False, True), "with a sample": (True,), "without one": (False,)}
    for case, wanted in cases.items():
        times = [[cpu for cpu, sampled in runs if sampled in wanted] for runs in zip(*rounds)]
        if not all(times):
            continue
        means = [statistics.mean(runs) for runs in times]
        parts = zip(tools, means, times)
        text = ", ".join(f"{name} {1000 * cpu:.1f} ms in {len(runs)}" for name, cpu, runs in parts)
        if len(means) == 2:
            print_ratio(f"{case} ({text})", means[0], means[1], 1 / 5)
        else:
            print(f"  {case}: {text}")


def main() -> None:
    with scratch_folder() as folder, mock.patch.dict(os.environ, PTK_NO_CACHE=""):
        tools = find_tools(folder)
        compare("CPython", cpython(folder), 9, tools, folder)
        compare("g++ -O2", compiler(folder), 5, tools, folder)
        compare_on_true(tools[REPEATED], folder)
        large = large_program(folder)
        size = (folder / "large").stat().st_size
        compare(f"C++ of {size / 1e6:.0f} MB with DWARF", large, 3, tools, folder)

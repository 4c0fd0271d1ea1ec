"""ptk record against samply and against perf with its script step, on CPython and g++."""

import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from harness import program
from measure import Command, Tool, median, print_ratio, ptk_record, run, scratch_folder
from measure import slowdown, time_in_turn

ROUNDS = 5
SAME_WORK = ("--no-kernel", "--no-inline", "--no-waits")

PYTHON_WORK = """
import json, re
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{"id": i, "name": f"row {i}", "tags": list(range(i % 7))} for i in range(20000)]
for _ in range(12):
    fib(27)
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    json.loads(text)
    re.findall(r"row (\\d+)", text)
"""

REGEX_PROGRAM = """
#include <iostream>
#include <regex>
int main(int, char **argv) {
    std::cout << std::regex_replace(std::string(argv[1]), std::regex(argv[2]), "$1");
}
"""


def perf_pipeline(target: Command) -> Command:
    record = "perf record -q -e cpu-clock -F 999 --call-graph dwarf -o perf.data -- "
    script = "perf script --no-inline -i perf.data > perf.txt"
    return ["sh", "-c", f"{record}{shlex.join(map(str, target))} && {script}"]


def samply(target: Command) -> Command:
    return ["samply", "record", "-s", "--unstable-presymbolicate", "-r", 999, *target]


def find_tools() -> dict[str, Tool]:
    tools: dict[str, Tool] = {
        "alone": lambda target: target,
        "floor": lambda target: [program("tests/bench/floor"), "samples", *target],
        "ptk, same work": ptk_record(*SAME_WORK, "-o", "same.ptk", "-o", "same.svg"),
        "ptk, everything": ptk_record(),
    }
    if not shutil.which("samply"):
        print("samply is not on PATH, and is left out")
    elif int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        print("samply is left out: it needs kernel.perf_event_paranoid=1, set by hand for the run")
    else:
        tools["samply"] = samply
    if shutil.which("perf"):
        tools["perf"] = perf_pipeline
    else:
        print("perf is not on PATH, and is left out")
    return tools


def peak_memory(command: Command, folder: Path) -> int:
    """Of the process itself, in bytes; its rusage would count the target's too."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=quiet, stderr=quiet)
    peak = 0
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peak = int(line.split()[1]) * 1024
        time.sleep(0.001)
    return peak


def ptk_health(path: str, folder: Path) -> str:
    report = json.loads(run([program("ptk"), "report", "--json", path], folder))
    health = report["health"]
    return f"{100 * health['whole'] / report['samples']:.2f}% whole, {health['lost']} lost"


def perf_health(folder: Path) -> str:
    """perf does not say; a stack counts as whole if it reaches an entry point."""
    samples = (folder / "perf.txt").read_text(errors="replace").strip().split("\n\n")
    entries = ("_start", "__libc_start", "start_thread", "clone")
    whole = sum(any(name in "".join(s.splitlines()[-3:]) for name in entries) for s in samples)
    lost = run(["perf", "script", "--show-lost-events", "-G", "-F", "tid"], folder).count("LOST")
    return f"{100 * whole / len(samples):.2f}% whole, {lost} losses"


def compare(title: str, target: Command, tools: dict[str, Tool], folder: Path) -> None:
    timings = time_in_turn(tools, target, folder, ROUNDS)
    added = {name: median(runs, "added_wall") for name, runs in timings.items()}
    cpu = {name: median(runs, "own_cpu") for name, runs in timings.items()}
    health = {
        "ptk, same work": ptk_health("same.ptk", folder),
        "ptk, everything": ptk_health("profile.ptk", folder),
        "perf": perf_health(folder) if "perf" in tools else "",
    }
    print(f"\n{title}: {median(timings['alone'], 'target_wall'):.2f} s alone, {ROUNDS} rounds")
    for name in list(tools)[1:]:
        print(
            f"  {name:16} added wall {1000 * added[name]:6.0f} ms  own CPU {1000 * cpu[name]:6.0f}"
            f" ms  target {slowdown(timings[name], timings['alone'])}  {health.get(name, '')}"
        )
    same, everything = "ptk, same work", "ptk, everything"
    if "samply" in tools:
        print_ratio("same work, own CPU to samply's", cpu[same], cpu["samply"], 1 / 3)
        print_ratio("same work, added wall to samply's", added[same], added["samply"], 1 / 3)
        print_ratio("everything, added wall to samply's", added[everything], added["samply"], 1)
    if "perf" in tools:
        print_ratio("everything, added wall to perf's", added[everything], added["perf"], 1 / 5)
        ours, theirs = ((folder / name).stat().st_size for name in ("profile.ptk", "perf.data"))
        print_ratio(f"file of {ours / 1000:.0f} kB to perf.data", ours, theirs, 1 / 100)
    peak = peak_memory(tools[everything](target), folder)
    print(f"  everything, peak memory: {peak / 1e6:.0f} MB (goal 150)", flush=True)


def main() -> None:
    tools = find_tools()
    with scratch_folder() as folder:
        (folder / "work.py").write_text(PYTHON_WORK)
        (folder / "regex.cc").write_text(REGEX_PROGRAM)
        python = run(["python3", "-c", "import sys; print(sys.executable)"], folder).strip()
        compare("CPython", [python, "work.py"], tools, folder)
        compare("g++ -O2", ["g++", "-O2", "-c", "regex.cc"], tools, folder)

"""How quickly ptk stat starts, and how often its gate is right on a busy machine."""

import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PTK = Path(os.environ.get("PTK_BIN", ROOT)) / "ptk"
EVENTS = (
    "task-clock,context-switches,cpu-migrations,page-faults,"
    "cycles,instructions,branches,branch-misses,cache-references,cache-misses"
)
WORK_SECONDS = 0.002
OUTCOMES = {0: "passed", 121: "failed", 122: "unjudged"}

# Bursts of uneven length disturb a measurement more than a steady load does.
LOAD = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.005, 0.1)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0, 0.05))
"""


def wall_time(command):
    start = time.perf_counter()
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def compare_start():
    if not shutil.which("perf"):
        print("stat -- true: skipped, since perf is not installed")
        return
    commands = [[tool, "stat", "-e", EVENTS, "--", "true"] for tool in (PTK, "perf")]
    times = [[wall_time(command) for command in commands] for _ in range(100)]
    ours, theirs = (statistics.median(column) for column in zip(*times))
    print(
        f"stat -- true: ptk {ours * 1e3:.2f} ms, perf {theirs * 1e3:.2f} ms, "
        f"ratio {ours / theirs:.2f} (target: at most 0.5)"
    )


def measure(command):
    """The least elapsed time and the least CPU time, in seconds."""
    options = ["--json", "-e", "task-clock", "-r", "50"]
    run = subprocess.run([PTK, "stat", *options, *command], capture_output=True, check=True)
    document = json.loads(run.stderr)
    return document["metric_details"]["elapsed_s"]["min"], document["events"][0]["min"] / 1e9


def calibrate(program):
    """Two commands, of which the second takes 15% longer, its start included."""
    trial = 20_000_000
    start, start_cpu = measure([program])
    rate = trial / (measure([program, "instructions", str(trial)])[1] - start_cpu)
    return [
        [str(program), "instructions", str(round((WORK_SECONDS * factor - start) * rate))]
        for factor in (1, 1.15)
    ]


@contextlib.contextmanager
def background_load():
    loads = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for load in loads:
            load.kill()
            load.wait()


def gates(count, seconds, command, reference):
    options = ["-e", "task-clock", "--fail-if", "elapsed_s > +5%", "--versus", " ".join(reference)]
    outcomes = collections.Counter()
    deadline = time.monotonic() + seconds
    while outcomes.total() < count and time.monotonic() < deadline:
        run = subprocess.run([PTK, "stat", *options, "--", *command], stderr=subprocess.DEVNULL)
        outcomes[OUTCOMES[run.returncode]] += 1
    tally = ", ".join(f"{outcomes[name]} {name}" for name in OUTCOMES.values())
    return tally if outcomes.total() == count else f"{tally}, and no time for the rest of {count}"


def judge_gate():
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "known"
        source = ROOT / "tests" / "fixtures" / "stat" / "known.c"
        flags = ["-O2", "-D_GNU_SOURCE", "-pthread", "-static"]
        subprocess.run(["gcc", *flags, source, "-o", program], check=True)
        usual, slower = calibrate(program)
        with background_load():
            caught, unchanged = gates(10, 15, slower, usual), gates(100, 65, usual, usual)
    print(f"gate at +5%, 15% slower: {caught} (target: 9 or 10 failed)")
    print(f"gate at +5%, unchanged: {unchanged} (target: 0 or 1 failed)")


def main():
    compare_start()
    judge_gate()


if __name__ == "__main__":
    main()

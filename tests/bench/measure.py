"""Times a target from inside the tool that runs it, and the whole from outside."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DROP_PRIVILEGES, program

Command = Sequence[object]
# Given the target's command, gives the command that runs it under a tool.
Tool = Callable[[Command], Command]


@dataclass
class Timing:
    target_wall: float
    added_wall: float
    own_cpu: float


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ptk-bench-") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def run(command: Command, folder: Path) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def time_once(tool: Tool, target: Command, folder: Path) -> Timing:
    timed = program("tests/bench/timed")
    files = [folder / "inner.json", folder / "outer.json"]
    for path in files:
        path.unlink(missing_ok=True)
    run([timed, files[1], *tool([timed, files[0], *target])], folder)
    inner, outer = (json.loads(path.read_text()) for path in files)
    return Timing(inner["wall"], outer["wall"] - inner["wall"], outer["cpu"] - inner["cpu"])


def time_in_turn(
    tools: dict[str, Tool], target: Command, folder: Path, rounds: int
) -> dict[str, list[Timing]]:
    """Every other round goes backwards, so that drift favours no tool."""
    timings: dict[str, list[Timing]] = {name: [] for name in tools}
    run(target, folder)
    for index in range(rounds):
        for name in reversed(tools) if index % 2 else tools:
            timings[name].append(time_once(tools[name], target, folder))
    return timings


def median(timings: list[Timing], field: str) -> float:
    return float(statistics.median(getattr(timing, field) for timing in timings))


def slowdown(timings: list[Timing], reference: list[Timing]) -> str:
    """The median over the rounds of how much longer the target took, with its quartiles."""
    changes = [100 * (a.target_wall / b.target_wall - 1) for a, b in zip(timings, reference)]
    low, middle, high = statistics.quantiles(changes, n=4)
    return f"{middle:+.1f}% (quartiles {low:+.1f} to {high:+.1f})"


def ptk_record(*options: object, ordinary: bool = False) -> Tool:
    prefix = DROP_PRIVILEGES if ordinary else []
    return lambda target: [*prefix, program("ptk"), "record", *options, "--", *target]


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


def ptk_report(path: str, folder: Path) -> Any:
    return json.loads(run([program("ptk"), "report", "--json", path], folder))


def print_ratio(what: str, ours: float, theirs: float, goal: float) -> None:
    verdict = "met" if ours <= theirs * goal else "MISSED"
    print(f"  {what}: 1/{theirs / ours:.1f} (goal 1/{1 / goal:.3g}: {verdict})", flush=True)

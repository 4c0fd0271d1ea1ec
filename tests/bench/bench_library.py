"""What libptk costs a program: a counter read, an empty region, and sampling itself."""

import json
import os
import statistics
from pathlib import Path

from harness import BUILD, ROOT
from measure import Command, ptk_record, run, scratch_folder

# Each list of events, with PAPI's names for it.
EVENTS = {
    "page-faults:u": ["perf::PAGE-FAULTS"],
    "task-clock:u,page-faults:u": ["perf::TASK-CLOCK", "perf::PAGE-FAULTS"],
    "cycles:u,instructions:u": ["PAPI_TOT_CYC", "PAPI_TOT_INS"],
}
BARE, PTK, REGION, PAPI = range(4)
SAMPLING_ROUNDS = 11


def build(name: str, folder: Path, *flags: object) -> Path:
    """Links the shared library, as pkg-config would."""
    includes = [f"-I{ROOT}/{part}" for part in (".", "src", "src/include")]
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lptk"]
    source = ROOT / "tests" / "bench" / f"{name}.c"
    compiler = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", *includes]
    run([*compiler, source, *flags, *library, "-o", name], folder)
    return folder / name


def print_cost(what: str, rounds: list[list[float]], ours: int, theirs: int, goal: float) -> None:
    ratio = statistics.median(row[ours] / row[theirs] for row in rounds)
    ns = [statistics.median(row[way] for row in rounds) for way in (ours, theirs)]
    verdict = "met" if ratio <= goal else "MISSED"
    print(f"  {what}: {ns[0]:.0f} and {ns[1]:.0f} ns, {ratio:.2f}x (goal {goal}x: {verdict})")


def compare_reads(folder: Path) -> None:
    papi = ["-DWITH_PAPI", "-lpapi"] if os.path.exists("/usr/include/papi.h") else []
    program = build("read_costs", folder, BUILD / "libcore.a", "-ljansson", *papi)
    for events, papi_names in EVENTS.items():
        rounds = json.loads(run([program, events, *papi_names], folder))
        print(events if rounds else f"{events}: skipped, since this machine cannot count them")
        if not rounds:
            continue
        print_cost("a read against a bare read()", rounds, PTK, BARE, 1.1)
        print_cost("an empty region against a read", rounds, REGION, PTK, 2.3)
        if len(rounds[0]) > PAPI:
            print_cost("a read against PAPI's", rounds, PTK, PAPI, 1)
        else:
            print("  PAPI: skipped, since it", "refuses them here" if papi else "is not installed")


def compare_sampling(folder: Path) -> None:
    program = build("self_sampled", folder)
    commands: dict[str, Command] = {
        "alone": [program],
        "libptk": [program, "self"],
        "ptk record": ptk_record("-q", "-o", "record.ptk")([program]),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for index in range(SAMPLING_ROUNDS):
        for name in reversed(commands) if index % 2 else commands:
            times[name].append(float(run(commands[name], folder).split()[0]))
    print(f"a recursion of {statistics.median(times['alone']):.2f} s at 999 Hz")
    for ours, theirs in ("libptk", "alone"), ("ptk record", "alone"), ("libptk", "ptk record"):
        changes = [100 * (a / b - 1) for a, b in zip(times[ours], times[theirs])]
        low, middle, high = statistics.quantiles(changes, n=4)
        print(f"  {ours} against {theirs}: {middle:+.1f}% (quartiles {low:+.1f} to {high:+.1f})")


def main() -> None:
    with scratch_folder() as folder:
        compare_reads(folder)
        compare_sampling(folder)

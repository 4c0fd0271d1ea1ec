"""Times `ptk collapse`, and folded stacks to SVG beside flamegraph.pl, on one core."""

import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PTK = Path(os.environ.get("PTK_BIN", Path(__file__).resolve().parents[2])) / "ptk"
DEBIAN_FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
STACKS = 100_000
MAX_SHARED_DEPTH = 19


def call_paths(rng):
    """Distinct stacks of about 20 frames, which branch off each other as a program's do."""
    names = [f"module{n % 97}_function{n}" for n in range(5000)]
    paths, seen = [("main",)], set()
    while len(seen) < STACKS:
        base = rng.choice(paths)[:MAX_SHARED_DEPTH]
        kept = base[: max(1, len(base) - rng.randrange(2))]
        path = kept + tuple(rng.choices(names, k=rng.randint(1, 4)))
        if path not in seen:
            seen.add(path)
            paths.append(path)
    return paths[1:]


def write_inputs(folder):
    rng = random.Random(1)
    paths = call_paths(rng)
    lines = (f"server;{';'.join(path)} {rng.randint(1, 100)}\n" for path in paths)
    (folder / "stacks.folded").write_text("".join(sorted(lines)))
    with open(folder / "script.txt", "w") as script:
        for index, path in enumerate(rng.choices(paths[: STACKS // 5], k=STACKS)):
            script.write(f"server  4242 [001] {1000 + index / 999:.6f}:    1001001 cpu-clock: \n")
            for name in reversed(path):
                offset = rng.randrange(8) if name is path[-1] else 3
                address = int(name.partition("function")[2] or 0) * 256 + offset
                script.write(f"\t{address:16x} {name}+{offset:#x} (/usr/lib/libserver.so.1)\n")
            script.write("\n")


def time_on_one_core(command, runs):
    """The median wall time in seconds and the peak memory in MB."""
    core = str(min(os.sched_getaffinity(0)))
    times, peak = [], 0
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(["taskset", "-c", core, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        peak = max(peak, usage.ru_maxrss * 1024 / 1e6)
    return statistics.median(times), peak


def bench_collapse(script):
    size = script.stat().st_size / 1e6
    print(f"Collapsing {size:.0f} MB of perf script text")
    ours, peak = time_on_one_core([PTK, "collapse", script], runs=7)
    print(f"  ptk collapse           {size / ours:6.0f} MB/s {peak:5.0f} MB")
    if os.environ.get("PTK_EARLIER"):
        earlier, peak = time_on_one_core([os.environ["PTK_EARLIER"], "collapse", script], runs=7)
        print(f"  the earlier build      {size / earlier:6.0f} MB/s {peak:5.0f} MB")
    peer = shutil.which("stackcollapse-perf.pl")
    if not peer:
        print("  stackcollapse-perf.pl is not on the PATH")
        return
    theirs, peak = time_on_one_core([peer, script], runs=3)
    print(f"  stackcollapse-perf.pl  {size / theirs:6.0f} MB/s {peak:5.0f} MB")
    print(f"  ptk is {theirs / ours:.1f} times as fast")


def bench_svg(folded):
    print(f"{STACKS:,} distinct stacks ({folded.stat().st_size / 1e6:.0f} MB) to SVG")
    ours, our_peak = time_on_one_core([PTK, "export", "--format", "svg", folded], runs=7)
    print(f"  ptk export     {ours:6.3f} s {our_peak:5.0f} MB")
    peer = shutil.which("flamegraph.pl") or DEBIAN_FLAMEGRAPH
    if not os.path.exists(peer):
        print("  flamegraph.pl is not installed (Debian: libdevel-nytprof-perl)")
        return
    theirs, their_peak = time_on_one_core(["perl", peer, folded], runs=3)
    print(f"  flamegraph.pl  {theirs:6.3f} s {their_peak:5.0f} MB")
    print(f"  ptk is {theirs / ours:.1f} times as fast, in {our_peak / their_peak:.0%} of the RAM")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process has to stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, folder).result()
        bench_collapse(folder / "script.txt")
        bench_svg(folder / "stacks.folded")


if __name__ == "__main__":
    main()

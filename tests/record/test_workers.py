"""Threads that share the walking: when they start, and that they change no answer."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, build, need, program, wait_until

DEPTH = 900
EVERY_FAULT = ("-e", "page-faults:u", "-c", 1)
ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))


def need_two_cpus():
    """In a container, the root of the cgroups that can be seen may have a quota."""
    folder, cpus = Path("/sys/fs/cgroup"), len(os.sched_getaffinity(0))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            quota, period = " ".join((folder / name).read_text() for name in names).split()
            cpus = min(cpus, int(quota) // int(period)) if int(quota) > 0 else cpus
    if cpus < 2:
        pytest.skip("needs two CPUs")


def workers(process):
    names = Path(f"/proc/{process.pid}/task").glob("*/comm")
    return sum(name.read_text() == "[ptk walk]\n" for name in names)


def cpu_seconds(process):
    """Of the main thread."""
    fields = Path(f"/proc/{process.pid}/task/{process.pid}/stat").read_text().rsplit(")")[-1]
    return sum(map(int, fields.split()[11:13])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def overloaded(user, *options, before=(), **how):
    """The target goes on until the end of the block."""
    target = [build("record/deep_faults.c"), DEPTH]
    record = [program("ptk"), "record", *EVERY_FAULT, "--no-inline", "-o", "profile.ptk", *options]
    with user.start(*before, *record, "--", *target, stdin=subprocess.PIPE, **how) as ptk:
        try:
            yield ptk
        finally:
            ptk.output, errors = ptk.communicate()
    assert ptk.returncode == 0, errors


def faults_by_caller(stacks):
    """Every stack that ends in `touch` must be the whole chain."""
    faults = {"often": 0, "seldom": 0}
    for stack, weight in stacks.items():
        if stack[-1] == "touch":
            caller = stack[-DEPTH - 2]
            assert stack[-DEPTH - 3 :] == ("main", caller, *["descend"] * DEPTH, "touch")
            assert "_start" in stack
            faults[caller] += weight
    return faults["often"], faults["seldom"]


@pytest.mark.parametrize("method", ["dwarf", "libunwind"])
def test_an_overload_starts_workers_and_keeps_every_chain(anyone, method):
    need_two_cpus()
    with overloaded(anyone, "--call-graph", f"{method},32768") as ptk:
        wait_until(lambda: workers(ptk))
        time.sleep(0.1)
        assert workers(ptk) < len(os.sched_getaffinity(0))
    often, seldom = map(int, ptk.output.split())
    seen_often, seen_seldom = faults_by_caller(anyone.folded())
    assert 0 < seen_often <= often and 0 < seen_seldom <= seldom
    assert seen_often + seen_seldom + anyone.report()["health"]["lost"] >= often + seldom


def test_one_busy_thread_starts_none(anyone):
    script = '"$@"; cat /proc/$PPID/task/*/comm'
    target = ["sh", "-c", script, "sh", build("record/recursion.c"), 100, 300]
    threads = anyone.ptk("record", "-o", "profile.ptk", "--", *target).stdout.splitlines()
    assert "ptk" in threads and "[ptk walk]" not in threads


def assert_overload_starts_none(user, **how):
    with overloaded(user, **how) as ptk:
        wait_until(lambda: cpu_seconds(ptk) > 0.25)
        assert not workers(ptk)


def test_none_starts_beyond_the_affinity_mask(me):
    assert_overload_starts_none(me, before=ONE_CPU)


def test_none_starts_beyond_a_quota(root, limited):
    limited.limit(1.9)
    assert_overload_starts_none(root, preexec_fn=limited.enter)


@pytest.mark.parametrize("packing", [(), ("-z",)], ids=["mapped", "zstd"])
def test_perf_data_reads_the_same_on_one_cpu_and_on_many(root, packing):
    need("perf")
    need_two_cpus()
    perf = ["perf", "record", "-q", "--no-bpf-event", "-m", "32M", "--call-graph", "dwarf"]
    script = 'for depth in 150 200 240; do "$0" $depth 20 & done; wait'
    target = ["sh", "-c", script, build("record/deep_faults.c")]
    root.run(*perf, *EVERY_FAULT, *packing, "-o", "perf.data", "--", *target)
    # Where unpacking takes most of the time, a worker would not help.
    replay = json.loads(root.run(BUILD / "tests/bench/replay", "perf.data").stdout)
    assert replay["workers"] > 0 or packing
    command = [program("ptk"), "script", "--no-inline", "perf.data"]
    alone, together = root.run(*ONE_CPU, *command).stdout, root.run(*command).stdout
    assert alone == together
    assert alone.count(" touch") > 1000

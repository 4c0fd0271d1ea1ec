"""ptk trace on aarch64, on the whole machine, and with the rights that its refusal asks for."""

import json

import pytest


def guest(script):
    return pytest.mark.guest(script, programs=("trace/calls.c",))


def counts(ran, name):
    summary = ran.json(name)
    assert summary["lost"] == 0
    return {row["name"]: (row["calls"], row["errors"]) for row in summary["syscalls"]}


def calls(ran, name):
    return [json.loads(line) for line in ran.text(name).splitlines()][:-1]


@guest(
    """
    ptk trace -s --json -o family.json -- calls family
    ptk trace -s --json -o picked.json -e execve,rt_sigreturn -- calls restarted
    ptk trace --json -o slow.json -g -e clock_nanosleep -- calls slow
    ptk trace --json -o paths.json -e openat --failure -- calls paths
    """
)
def test_calls_are_counted_and_described_on_aarch64(ran):
    family = counts(ran, "family.json")
    assert (family["getppid"], family["execve"], family["clone"]) == ((755, 0), (3, 1), (3, 0))
    assert not [name for name in family if name.startswith(("syscall_", "exit"))]
    assert counts(ran, "picked.json") == {"execve": (1, 0), "rt_sigreturn": (1, 0)}
    [sleep] = calls(ran, "slow.json")
    assert "nap slow main" in " ".join(str(step["function"]) for step in sleep["stack"])
    flags = [call["readable"]["flags"] for call in calls(ran, "paths.json")]
    assert flags.count("O_RDWR|O_APPEND|O_CLOEXEC") == 50


@guest(
    """
    ptk trace -a --json -o all.json -- calls many 40
    ptk trace -C 0 -s --json -o cpu.json -e getppid -- calls many 40
    """
)
def test_the_whole_machine_is_traced_but_not_ptk(ran):
    everything = calls(ran, "all.json")
    assert sum(call["name"] == "getppid" for call in everything) == 40
    assert len({call["pid"] for call in everything}) == 1
    assert counts(ran, "cpu.json") == {"getppid": (40, 0)}


@guest(
    """
    fails 125 ordinary ptk trace -- true 2>refusal
    mount -t tracefs nodev /sys/kernel/tracing
    mount -o remount,mode=750,gid=65534 /sys/kernel/tracing
    fails 125 ordinary ptk trace -- true 2>half
    sysctl -w kernel.perf_event_paranoid=1
    ordinary ptk trace -s --json -o own.json -- calls many 40
    fails 125 ordinary ptk trace -a -- true 2>all
    sysctl -w kernel.perf_event_paranoid=-1
    ordinary ptk trace -a -s --json -o all.json -- calls many 40
    mount -o remount,mode=700,gid=0 /sys/kernel/tracing
    umount /sys/kernel/tracing
    """
)
def test_the_rights_that_are_asked_for_are_enough(ran):
    assert "remount,mode=750,gid=65534 /sys/kernel/tracing" in ran.text("refusal")
    assert "kernel.perf_event_paranoid=1" in ran.text("half")
    assert "kernel.perf_event_paranoid=-1" in ran.text("all")
    assert counts(ran, "own.json")["getppid"] == counts(ran, "all.json")["getppid"] == (40, 0)

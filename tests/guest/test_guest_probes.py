"""Kprobes, and uprobes on aarch64 and an older kernel."""

import pytest
from harness import weight_under

GETPPID = "__arm64_sys_getppid"


def guest(script):
    return pytest.mark.guest(script, programs=("events/probed.c",))


def values(ran, name):
    return [event["value"] for event in ran.json(name)["events"]]


@guest(
    f"""
    ptk stat --json -o stat.json -e kprobe:{GETPPID},kretprobe:{GETPPID} -- probed family
    ptk record -e kprobe:{GETPPID} --call-graph dwarf,1024 -o profile.folded -- probed
    fails 125 ptk stat -e kprobe:no_such_function -- true 2>unknown
    fails 125 ptk stat -e kprobe:do_debug_exception -- true 2>forbidden
    fails 125 ordinary ptk stat -e kprobe:{GETPPID} -- true 2>refused
    """
)
def test_a_kprobe_counts_each_call_of_a_family(ran):
    assert values(ran, "stat.json") == [14000, 14000]
    stacks = ran.folded("profile.folded")
    assert weight_under(stacks, "main", "calls", "getppid") == 700
    assert {stack[-1] for stack in stacks} == {GETPPID}
    assert "the kernel has no function 'no_such_function'" in ran.text("unknown")
    assert "does not let 'do_debug_exception' be probed" in ran.text("forbidden")
    assert "run ptk as root" in ran.text("refused")


@guest(
    """
    ptk record -e kprobe:hrtimer_nanosleep,kretprobe:hrtimer_nanosleep -o profile.ptk -- \
        probed nested
    ptk report --json >report.json
    ptk export --view wait --format folded >wait.folded
    """
)
def test_a_kernel_function_is_timed(ran):
    (calls,) = ran.json("report.json")["call_latency"]
    assert (calls["calls"], calls["unfinished"], calls["unmatched"]) == (20, 0, 0)
    assert 0.00198 < calls["p50_s"] < 0.01
    waits = ran.folded("wait.folded")
    through = weight_under(waits, "common_nsleep", "hrtimer_nanosleep")
    assert through == weight_under(waits, "hrtimer_nanosleep") > 0


@guest(
    """
    ptk stat --json -o stat.json -e uprobe:probed:counted,uprobe:libc:getppid -- \
        sh -c 'probed family; true' 2>warned
    ptk record -e uprobe:probed:descend,uretprobe:probed:descend -o profile.ptk -- probed nested
    ptk report --json >report.json
    ptk export --format folded >entries.folded
    ptk export --view wait --format folded >wait.folded
    """
)
def test_uprobes_count_and_time_with_whole_stacks(ran):
    assert values(ran, "stat.json") == [20000, 14000]
    report = ran.json("report.json")
    assert (report["call_latency"][0]["calls"], report["health"]["truncated"]) == (80, 0)
    entries = ran.folded("entries.folded")
    below = {stack[stack.index("nested") + 1 :]: count for stack, count in entries.items()}
    assert below == {("descend",) * depth: 20 for depth in (1, 2, 3, 4)}
    waits = ran.folded("wait.folded")
    chain = ("nested", *["descend"] * 4, "bottom", "usleep")
    assert weight_under(waits, *chain) == weight_under(waits, "usleep") > 0


@guest(
    f"""
    mount -t tracefs nodev /sys/kernel/tracing
    mount -t debugfs nodev /sys/kernel/debug
    fails 137 ptk stat -e kprobe:{GETPPID} -- \
        sh -c 'cat /sys/kernel/debug/kprobes/list >during; kill -9 $PPID'
    cat /sys/kernel/debug/kprobes/list >after
    ptk stat -e kprobe:vfs_read -- true
    cat /sys/kernel/tracing/kprobe_events >swept
    umount /sys/kernel/debug /sys/kernel/tracing
    """
)
def test_a_kill_leaves_no_active_kprobe(ran):
    assert GETPPID in ran.text("during") and "[DISABLED]" not in ran.text("during")
    assert "[DISABLED]" in ran.text("after")
    assert ran.text("swept") == ""

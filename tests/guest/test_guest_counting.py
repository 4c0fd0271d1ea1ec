"""ptk stat against the emulated counters, which are exact."""

import pytest
from pytest import approx

MILLION = 1_000_000


def guest(script):
    return pytest.mark.guest(script, programs=("guest/loop.c",))


def values(result):
    return {event["name"]: event["value"] for event in result["events"]}


@guest(
    """
    ptk stat -e cycles:u,instructions:u --json -o root.json -- loop 200
    ordinary ptk stat -e cycles,instructions --json -o ordinary.json -- loop 200
    """
)
@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_a_known_loop(ran, user):
    result = ran.json(f"{user}.json")
    cycles, instructions = result["events"]
    assert instructions["value"] == approx(200 * MILLION, rel=0.001)
    assert cycles["value"] == approx(400 * MILLION, rel=0.001)
    assert (instructions["status"], instructions["scope"]) == ("counted", "user")
    assert result["metrics"]["ipc"] == approx(0.5, rel=0.001)


@guest("ptk stat --json -o stat.json -- loop 20")
def test_the_default_events_leave_out_what_the_cpu_lacks(ran):
    result = ran.json("stat.json")
    assert result["metrics"]["ipc"] == approx(0.5, rel=0.001)
    assert values(result)["cache-misses"] is None
    assert result["metrics"]["cache_miss_rate"] is None


@guest("ptk stat -e instructions:u --json -o stat.json -- sh -c 'loop 200 & loop 200; wait'")
def test_children_are_counted(ran):
    assert values(ran.json("stat.json"))["instructions:u"] == approx(400 * MILLION, rel=0.002)


TWELVE = ",".join(f"armv8_pmuv3/inst_retired,name=copy{number}/u" for number in range(12))


@guest(f"ptk stat -e {TWELVE} --json -o stat.json -- loop 400")
def test_twelve_events_share_six_counters(ran):
    events = ran.json("stat.json")["events"]
    assert len(events) == 12
    for event in events:
        assert event["status"] == "scaled"
        assert event["coverage"] == approx(0.5, abs=0.05)
        assert event["value"] == approx(400 * MILLION, rel=0.01)


@guest("ptk stat -e '{%s}' --json -o stat.json -- loop 400" % ",".join(["instructions:u"] * 8))
def test_a_group_that_does_not_fit_is_split(ran):
    events = ran.json("stat.json")["events"]
    assert len(events) == 8
    for event in events:
        assert event["status"] == "scaled" and "split" in event["reason"]
        assert event["value"] == approx(400 * MILLION, rel=0.01)


@guest(f"ptk stat -e cycles:u,{TWELVE},instructions:u --json -o stat.json -- loop 200")
def test_a_ratio_holds_while_counters_are_shared(ran):
    assert ran.json("stat.json")["metrics"]["ipc"] == approx(0.5, rel=0.0001)


@guest(
    """
    sysctl -w kernel.perf_event_paranoid=3
    ordinary ptk stat --json -o stat.json -- loop 5
    """
)
def test_rusage_stands_in_at_paranoid_level_3(ran):
    events = {event["name"]: event for event in ran.json("stat.json")["events"]}
    for name in ("task-clock", "page-faults"):
        assert events[name]["source"] == "rusage" and events[name]["value"] > 0
    assert events["cycles"]["value"] is None


@guest("ptk stat -e INST_RETIRED:u,CPU_CYCLES:u,r8:u --json -o stat.json -- loop 200")
def test_names_of_libpfm4_and_raw_codes(ran):
    expected = {"INST_RETIRED:u": 200, "CPU_CYCLES:u": 400, "r8:u": 200}
    counted = {name: value / MILLION for name, value in values(ran.json("stat.json")).items()}
    assert counted == approx(expected, rel=0.001)


@guest(
    """
    ptk stat -e cycles,instructions --fail-if 'ipc < 0.4' -- loop 5
    fails 121 ptk stat -e cycles,instructions --fail-if 'ipc < 1' -- loop 5 2>failed
    """
)
def test_the_gate_judges_ipc(ran):
    assert "ipc < 1" in ran.text("failed")


# The loop is no child of ptk's, and starts only once the counters run.
@guest(
    """
    mkfifo start end
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/counted
    for target in -a -C0 -Gcounted; do
        (echo 0 >/sys/fs/cgroup/counted/cgroup.procs; cat start; loop 100; echo >end) &
        ptk stat $target -e instructions:u --json -o stat$target -- sh -c 'echo >start; cat end'
        wait
    done
    ordinary ptk stat -a -e instructions -- true 2>refused || true
    """
)
@pytest.mark.parametrize("target", ["-a", "-C0", "-Gcounted"])
def test_system_wide_counts_include_strangers(ran, target):
    assert values(ran.json(f"stat{target}"))["instructions:u"] == approx(100 * MILLION, rel=0.01)
    assert "may not watch whole CPUs" in ran.text("refused")

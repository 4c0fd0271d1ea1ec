"""libptk on the emulated counters, which are exact and can be read in user space."""

import pytest
from harness import share_under
from pytest import approx

LOOP = 20_000_000
SYSCALL, USER_SPACE = 0, 1
TEN = ",".join(["instructions:u"] * 10)

measured = pytest.mark.guest(
    f"""
    ordinary self_count cycles,instructions >forbidden.json
    echo 1 >/proc/sys/kernel/perf_user_access
    ordinary self_count cycles,instructions >user.json
    ordinary self_count instructions >lone.json
    ordinary self_count cycles,instructions syscall >asked.json
    ordinary self_count cycles,instructions,page-faults >mixed.json
    self_count cycles,instructions >kernel-user.json
    self_count cycles,instructions syscall >kernel-syscall.json
    ordinary self_count {TEN} >crowded.json
    fails 1 ordinary self_count cycles,cache-misses 2>refusal
    ordinary ptk stat -e task-clock --fail-if 'inner/ipc < 0.49' -o regions.json -- self_count
    fails 121 ptk stat -q --fail-if 'inner/instructions:u.p50 > 19000' -- self_count
    ordinary self_count --sample
    echo 0 >/proc/sys/kernel/perf_user_access
    """,
    programs=("guest/self_count.c",),
)


@measured
@pytest.mark.parametrize(
    "name, method",
    [("user", USER_SPACE), ("forbidden", SYSCALL), ("asked", SYSCALL), ("mixed", SYSCALL)],
)
def test_a_known_loop_is_exact_by_either_method(ran, name, method):
    cycles, instructions = ran.json(f"{name}.json")[:2]
    assert instructions["loop"] == approx(LOOP, rel=0.0001)
    assert cycles["loop"] == approx(2 * LOOP, rel=0.0001)
    assert instructions["elsewhere"] == approx(3 * LOOP, rel=0.001)
    assert (cycles["method"], instructions["method"], instructions["scaled"]) == (method, method, 0)


@measured
def test_a_lone_event_is_read_in_user_space_too(ran):
    (instructions,) = ran.json("lone.json")
    assert (instructions["loop"], instructions["method"]) == (approx(LOOP, rel=0.0001), USER_SPACE)


@measured
def test_a_read_in_user_space_does_not_enter_the_kernel(ran):
    ours, kernels = (ran.json(f"kernel-{way}.json")[1]["read"] for way in ("user", "syscall"))
    assert ours == ran.json("user.json")[1]["read"] < kernels / 3


@measured
def test_more_events_than_counters_are_scaled(ran):
    for event in ran.json("crowded.json"):
        assert event["loop"] == approx(LOOP, rel=0.02)
        assert event["scaled"] and 0.3 < event["coverage"] < 0.9


@measured
def test_an_event_that_the_cpu_lacks_is_named(ran):
    assert "cannot count 'cache-misses'" in ran.text("refusal")


@measured
def test_the_cost_of_regions_is_taken_off(ran):
    outer, inner = ran.json("regions.json")["regions"]
    assert inner["events"][1]["value"] == approx(LOOP, rel=0.001)
    assert outer["events"][1]["value"] == approx(LOOP, rel=0.002)
    assert inner["metrics"]["ipc"] == approx(0.5, rel=0.001)


@measured
def test_the_sampler_takes_cycles(ran):
    stacks = ran.folded("self.folded")
    assert sum(stacks.values()) == approx(10 * LOOP, rel=0.05)
    assert share_under(stacks, "main", "sample", "spin") > 0.99

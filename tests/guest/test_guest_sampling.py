"""ptk record on aarch64, driven by the emulated cycle counter."""

import pytest
from harness import share_under, weight_under
from pytest import approx

MILLION = 1_000_000
HOT = ("main", "outer", "middle", "spin")
COOL = ("main", "other", "spin")


def guest(script):
    return pytest.mark.guest(script, programs=("guest/loop.c",))


def assert_exact_chains(stacks):
    """Every sample in spin has one of its two true stacks, from the entry point down."""
    spinning = {stack: weight for stack, weight in stacks.items() if stack[-1] == "spin"}
    assert {stack[stack.index("main") :] for stack in spinning} == {HOT, COOL}
    assert {stack[:2] for stack in spinning} == {("loop", "_start")}
    assert len(spinning) == 2
    assert share_under(spinning, *HOT) == approx(0.75, abs=0.02)


@guest(
    """
    for method in dwarf fp libunwind; do
        ptk record -e cycles:u -c 1000000 --call-graph $method -o $method.folded -- loop 100
    done
    """
)
@pytest.mark.parametrize("method", ["dwarf", "fp", "libunwind"])
def test_cycle_samples_have_exact_call_chains(ran, method):
    stacks = ran.folded(f"{method}.folded")
    assert_exact_chains(stacks)
    assert weight_under(stacks, "spin") == approx(200 * MILLION, rel=0.02)


@guest(
    """
    ordinary ptk record -o profile.ptk -o profile.folded -- loop 150
    ptk report --json >report.json
    ptk export --show-event cycles --format folded >cycles.folded
    """
)
def test_cycles_are_the_default_even_for_an_ordinary_user(ran):
    assert_exact_chains(ran.folded("cycles.folded"))
    report = ran.json("report.json")
    assert report["health"]["lost"] == report["health"]["truncated"] == 0
    assert report["functions"][0]["name"] == "spin"


@guest("ptk record -e CPU_CYCLES:u -c 1000000 -o profile.folded -- loop 100")
def test_a_name_of_libpfm4_is_sampled(ran):
    assert_exact_chains(ran.folded("profile.folded"))


@guest(
    """
    ptk record -e cycles -c 500000 --tags -o profile.folded -- \
        dd if=/dev/zero of=/dev/null bs=1M count=40
    """
)
def test_kernel_frames_are_named(ran):
    assert share_under(ran.folded("profile.folded"), "ksys_read_[k]", "vfs_read_[k]") > 0.5


# The loop is no child of ptk's, and starts only once sampling has.
@guest(
    """
    mkfifo start end
    (cat start; loop 100; echo >end) &
    ptk record -a -e cycles -c 1000000 -o profile.folded -- sh -c 'echo >start; cat end'
    wait
    fails 125 ordinary ptk record -a -o refused.ptk -- true 2>refused
    """
)
def test_system_wide_samples_include_strangers(ran):
    stacks = ran.folded("profile.folded")
    assert_exact_chains(stacks)
    # The loop shares its CPU with ptk, and each turn may gain or lose it a sample.
    in_user_code = sum(weight for stack, weight in stacks.items() if stack[-1] == "spin")
    assert in_user_code == approx(200 * MILLION, rel=0.06)
    assert "may not watch whole CPUs" in ran.text("refused")


# At a frequency the first periods are tiny, so some samples fall inside execve.
@guest("ptk record -o profile.ptk -- loop 20; ptk report --json >report.json")
def test_samples_inside_exec_are_not_called_truncated(ran):
    assert ran.json("report.json")["health"]["truncated"] == 0


@guest(
    """
    ptk record -o root.ptk -- sh -c 'loop 60; sleep 0.3'
    ordinary ptk record -o ordinary.ptk -- sh -c 'loop 60; sleep 0.3'
    for who in root ordinary; do
        ptk export $who.ptk --view wall -o $who.folded
        ptk report $who.ptk --json >$who.json
    done
    """
)
@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_the_wall_view_turns_cycles_into_time(ran, who):
    """The emulated CPU takes 2 ns for an instruction."""
    wall, report = ran.folded(f"{who}.folded"), ran.json(f"{who}.json")
    assert report["event"] == "cycles"
    running = {stack: weight for stack, weight in wall.items() if stack[-1] == "spin"}
    assert sum(running.values()) == approx(120_000, rel=0.2)
    lifetimes = sum(thread["lifetime_s"] for thread in report["threads"])
    assert sum(wall.values()) / MILLION == approx(lifetimes, rel=0.02)
    assert report["time"]["wait_other_s"] > 0.3

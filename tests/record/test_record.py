"""ptk record on launched commands whose profile is known."""

import gzip
import json
import os
import resource
import zlib

import pytest
from harness import assert_near, build, has_chain, program, share_under, weight_under

CLOCK = ("-e", "cpu-clock")
START = ("_start", "__libc_start_main", "__libc_start_call_main", "main")


def lock_nothing():
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))


@pytest.mark.statistical
def test_defaults_give_a_profile_a_graph_and_a_summary(anyone):
    result = anyone.ptk("record", "--", build("record/split.c"), 500)
    assert sorted(os.listdir(anyone.dir)) == ["profile.ptk", "profile.svg"]
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) <= 30
    for text in ("elapsed", "user", "system", "spin", "whole", "profile.svg"):
        assert text in result.stderr
    stacks = anyone.folded()
    for caller, share in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
        assert_near(share_under(stacks, "main", caller, "spin"), share, abs=0.03)
    report = anyone.report()
    lost = report["health"]["lost"]
    assert f" {lost} lost" in result.stderr
    # Only root can give ptk a higher priority than the rest of the machine.
    assert not (lost and anyone.is_root)
    assert_near(report["health"]["whole"] / (report["samples"] + lost), 1, abs=0.01)
    assert report["time"]["user_s"] + report["time"]["system_s"] == pytest.approx(0.5, rel=0.1)


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["dwarf", "dwarf,4096", "libunwind"])
def test_weights_are_microseconds_under_whole_chains(me, method):
    me.ptk("record", *CLOCK, "--call-graph", method, "--", build("record/split.c"), 200)
    stacks = me.folded()
    assert_near(sum(stacks.values()), 200_000, rel=0.1)
    assert_near(share_under(stacks, "split", *START, "sixty", "spin"), 0.6, abs=0.05)


def test_no_call_graph_keeps_leaves(anyone):
    anyone.ptk("record", "--call-graph", "none", "--", build("record/split.c"), 100)
    assert share_under(anyone.folded(), "split", "spin") > 0.8
    assert anyone.report()["health"]["whole"] is None


@pytest.mark.statistical
@pytest.mark.parametrize("rate, expected", [(("-F", 200), 60), (("-c", 500_000), 600)])
def test_rate_options(me, rate, expected):
    me.ptk("record", *CLOCK, *rate, "--", build("record/split.c"), 300)
    assert_near(me.report()["samples"], expected, rel=0.12)
    assert_near(sum(me.folded().values()), 300_000, rel=0.12)


@pytest.mark.statistical
def test_threads_forks_and_execs_are_followed(anyone):
    anyone.ptk("record", *CLOCK, "--", build("record/family.c"))
    stacks = anyone.folded()
    for chain in (
        ("start_thread", "in_thread", "spin"),
        ("family", *START, "in_child", "spin"),
        ("family", *START, "after_exec", "spin"),
    ):
        assert_near(weight_under(stacks, *chain), 100_000, rel=0.15)
    assert {s[0] for s in stacks if has_chain(s, "in_thread", "spin")} == {"pool 1 <a&b>"}


@pytest.mark.statistical
def test_a_hundred_frames_are_whole(anyone):
    anyone.ptk("record", "--", build("record/recursion.c"), 100, 200)
    chain = ("recursion", *START, "often", *["descend"] * 100, "spin")
    assert_near(share_under(anyone.folded(), *chain), 0.75, abs=0.04)


def test_four_hundred_frames_are_marked_and_the_remedy_is_named(anyone):
    result = anyone.ptk("record", "--", build("record/recursion.c"), 400, 100)
    stacks = anyone.folded("--weight-by", "samples")
    deep = [stack for stack in stacks if "spin" in stack]
    assert deep and all(stack[:3] == ("recursion", "[truncated]", "descend") for stack in deep)
    assert "--deep" in result.stderr
    assert anyone.report()["health"]["truncated"] >= weight_under(stacks, "spin")


@pytest.mark.statistical
def test_deep_reads_two_thousand_frames_under_the_right_caller(anyone):
    """A late read shows where the thread is by then, so the shares are right only if ptk is prompt.
    Only root can make sure of that."""
    result = anyone.ptk("record", "--deep", "--", build("record/recursion.c"), 2000, 16, 50)
    stacks = {stack: weight for stack, weight in anyone.folded().items() if "spin" in stack}
    below = (*["descend"] * 2000, "spin")
    often, seldom = (weight_under(stacks, *START, name, *below) for name in ("often", "seldom"))
    assert often and seldom
    assert often + seldom + weight_under(stacks, "[truncated]") == sum(stacks.values())
    assert "replaced by --deep" in result.stderr and result.stderr.count("on average") == 1
    if not anyone.is_root and anyone.report()["health"]["deep"]["longest_delay_s"] > 0.016:
        pytest.skip("the machine was so busy that ptk came a whole round late, and it said so")
    assert_near(often / (often + seldom), 0.75, abs=0.03)
    assert_near((often + seldom) / sum(stacks.values()), 1, abs=0.1)


def test_kernel_frames_continue_the_user_stack(root):
    root.ptk("record", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=40000")
    stacks = root.folded("--tags")
    reading = {stack: weight for stack, weight in stacks.items() if "vfs_read_[k]" in stack}
    assert sum(reading.values()) > 0.3 * sum(stacks.values())
    assert all(stack[:2] == ("dd", "_start") for stack in reading)


@pytest.mark.statistical
def test_unseen_kernel_time_is_said(ordinary):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) < 2:
        pytest.skip("this kernel lets everyone sample it")
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000", "status=none")
    result = ordinary.ptk("record", "--", *command)
    assert "of kernel time" in result.stderr and "perf_event_paranoid" in result.stderr
    assert not any(name.endswith("_[k]") for stack in ordinary.folded("--tags") for name in stack)
    time = ordinary.report()["time"]
    unseen = weight_under(ordinary.folded("--view", "wall"), "[not sampled, mostly kernel]")
    assert_near(unseen / 1e6, time["system_s"], rel=0.3)


@pytest.mark.statistical
def test_without_lockable_memory_it_steps_down_and_says_so(lone_user):
    arguments = ("record", *CLOCK, "--", build("record/recursion.c"), 100, 300)
    result = lone_user.ptk(*arguments, preexec_fn=lock_nothing)
    assert "ulimit -l" in result.stderr
    report = lone_user.report()
    assert_near(report["samples"] + report["health"]["lost"], 300, rel=0.12)
    assert_near(report["samples"], 300, abs=200)


@pytest.mark.statistical
def test_kept_plus_lost_is_what_the_kernel_produced(me):
    """The command stops ptk for a while, so that the rings overflow."""
    script = f"kill -STOP $PPID; {build('record/split.c')} 400; kill -CONT $PPID"
    result = me.ptk("record", *CLOCK, "-q", "--", "sh", "-c", script)
    report = me.report()
    assert report["health"]["lost"] > 50 and report["health"]["lost_records"] == 0
    assert report["health"]["lost_with_room"] == 0
    assert "were lost because ptk could not keep up" in result.stderr
    assert_near(report["samples"] + report["health"]["lost"], 400, rel=0.1)


@pytest.mark.statistical
def test_every_output_of_a_long_run_has_the_same_weight(me):
    """Long enough for the recorder to have summed its samples."""
    outputs = ("-o", "a.ptk", "-o", "a.folded.gz")
    me.ptk("record", *CLOCK, *outputs, "--", build("record/split.c"), 1000)
    assert sorted(os.listdir(me.dir)) == ["a.folded.gz", "a.ptk"]
    exported = me.ptk("export", "a.ptk", "--format", "folded").stdout
    assert gzip.decompress((me.dir / "a.folded.gz").read_bytes()).decode() == exported
    me.ptk("export", "a.ptk", "-o", "a.json")
    weights = json.loads((me.dir / "a.json").read_text())["profiles"][0]["weights"]
    assert_near(sum(weights), 1_000_000, rel=0.1)


def test_the_profile_holds_no_arguments_or_stack_bytes(me):
    secret = "hunter2-" * 8
    me.ptk("record", "--", build("record/split.c"), 50, secret, env={"TOKEN": secret})
    data = (me.dir / "profile.ptk").read_bytes()
    inflated = b""
    for offset in (i for i, byte in enumerate(data) if byte == 0x78):
        try:
            inflated += zlib.decompressobj().decompress(data[offset:])
        except zlib.error:
            pass
    assert b"sixty" in inflated
    assert b"hunter2" not in inflated + data


@pytest.mark.statistical
def test_the_trust_check_shows_hashing_under_its_callers(anyone):
    anyone.run(program("tdb"), "init", "--empty")
    (anyone.dir / "large").write_bytes(bytes(100 << 20))
    anyone.run(program("tdb"), "add", anyone.dir / "large")
    # A leak check runs in a thread whose stack has no marked end.
    target = ("env", "ASAN_OPTIONS=detect_leaks=0", program("tdb"), "check")
    anyone.ptk("record", "-F", 3000, "--", *target)
    stacks = anyone.folded()
    assert share_under(stacks, "check_file", "check_entry", "hash_file", "digest_block") > 0.3
    report = anyone.report()
    assert_near(report["health"]["whole"] / report["samples"], 1, abs=0.02)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("method", ["dwarf", "none"])
def test_a_32_bit_vdso_borrows_no_names_from_ours(me, method):
    target = build("record/vdso32.S", "-m32", "-nostdlib", "-static")
    if me.run("sh", "-c", target, status=None).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    me.ptk("record", *CLOCK, "--call-graph", method, "--", target)
    modules = {function["module"] for function in me.report()["functions"]}
    assert "[vdso32]" in modules and "[vdso]" not in modules


def test_the_summary_of_many_stacks_agrees_with_the_report(me):
    """Such a summary is worked out on a thread of its own, while the flame graph is written."""

    def rows(text):
        return [line.split() for line in text.splitlines() if line.endswith((" left", " right"))]

    each_fault = "-e", "page-faults", "-c", 1, "--call-graph", "dwarf,1024"
    summary = me.ptk("record", *each_fault, "--", build("record/many_stacks.c"), 1000).stderr
    assert len(rows(summary)) == 2 and rows(summary) == rows(me.ptk("report").stdout)
    assert "<title>left (" in (me.dir / "profile.svg").read_text()

"""Where the wall time went, for programs whose waits are known."""

import os
import shlex

import pytest
from harness import assert_near, build, can_check, has_chain, program, weight_under

PARTS = ("user_s", "system_s", "wait_disk_s", "wait_other_s", "wait_unknown_s", "runqueue_s")
SLEEP = "[waiting: sleep or lock]"


def record(runner, *arguments, options=()):
    return runner.ptk("record", *options, "--", build("record/waiting.c"), *arguments)


def ending_in(stacks, leaf):
    return {stack: weight for stack, weight in stacks.items() if stack[-1] == leaf}


def skip_if_crowded_out(report):
    time = report["time"]
    if time["runqueue_s"] > 0.4 * (time["user_s"] + time["system_s"]):
        pytest.skip("other work kept the program off the CPUs, which rightly changes the verdict")


@pytest.mark.statistical
def test_sleep_lock_and_spin_each_show_under_their_function(anyone):
    nap, lock = map(int, record(anyone, "mixed").stdout.split())
    wall = anyone.folded("--view", "wall")
    asleep = ending_in(wall, SLEEP)
    assert weight_under(asleep, "main", "mixed", "take_a_nap") == pytest.approx(nap, rel=0.1)
    assert weight_under(asleep, "main", "mixed", "wait_for_lock") == pytest.approx(lock, rel=0.1)
    running = {stack: weight for stack, weight in wall.items() if "[waiting" not in stack[-1]}
    assert_near(weight_under(running, "main", "mixed", "compute"), 100_000, rel=0.1)
    assert all("[waiting" in stack[-1] for stack in anyone.folded("--view", "wait"))

    report = anyone.report()
    assert [thread["name"] for thread in report["threads"]] == ["waiting", "holder"]
    for thread in report["threads"]:
        assert sum(thread[part] for part in PARTS) == pytest.approx(thread["lifetime_s"], rel=0.02)
    lifetimes = sum(thread["lifetime_s"] for thread in report["threads"])
    assert sum(wall.values()) / 1e6 == pytest.approx(lifetimes, rel=0.02)
    assert report["verdict"]["bound"] == "locks_or_sleep"
    assert report["verdict"]["path"][:3] == ["main", "mixed", "take_a_nap"]


def test_only_root_traces_and_both_get_a_kernel_leaf(anyone):
    record(anyone, "sleepy")
    paranoid = int(open("/proc/sys/kernel/perf_event_paranoid").read())
    method = anyone.report()["time"]["wait_method"]
    assert method == ("traced" if anyone.is_root or paranoid < 2 else "sampled")
    stacks = anyone.folded("--view", "wait", "--tags", "--focus", "take_a_nap")
    heaviest = max(stacks, key=stacks.get)
    assert heaviest[-2].endswith("_[k]") or heaviest[-2] == "[system call clock_nanosleep]"


def test_waits_still_open_at_the_end_count(anyone):
    record(anyone, "sleepy")
    stacks = anyone.folded("--view", "wait")
    assert weight_under(stacks, "idle_worker") == pytest.approx(4 * 300_000, rel=0.15)
    anyone.ptk("record", "--for", "1.2s", "--", "sleep", "60")
    assert anyone.report()["time"]["wait_other_s"] == pytest.approx(1.2, rel=0.1)
    assert anyone.report()["verdict"]["bound"] == "locks_or_sleep"


@pytest.mark.statistical
def test_short_waits_are_weighed_by_time(anyone):
    record(anyone, "naps")
    stacks = ending_in(anyone.folded("--view", "wait"), SLEEP)
    long, short = weight_under(stacks, "long_naps"), weight_under(stacks, "short_naps")
    assert long + short > 700_000
    assert_near(long / (long + short), 0.73, abs=0.1)


def test_a_flood_of_switches_neither_hides_a_long_wait_nor_loses_time(anyone):
    record(anyone, "ping-pong", 50_000, "then-nap")
    stacks = anyone.folded("--view", "wait")
    assert weight_under(stacks, "main", "take_a_nap") == pytest.approx(300_000, rel=0.1)
    report = anyone.report()
    assert report["health"]["lost"] == 0
    assert (anyone.dir / "profile.ptk").stat().st_size < 100_000
    for thread in report["threads"]:
        assert sum(thread[part] for part in PARTS) == pytest.approx(thread["lifetime_s"], rel=0.02)


@pytest.mark.statistical
def test_tiny_waits_beside_a_flood_of_switches_get_their_own_stack_or_none(root):
    """How many get one depends on how fast this machine starts and stops a burst of samples."""
    napped = int(record(root, "naps-beside-a-flood").stdout)
    main_thread = root.report()["threads"][0]["pid"]
    stacks = root.folded("--view", "wait", "--thread", main_thread)
    own = weight_under(stacks, "tiny_naps")
    assert own > 0
    assert_near((own + weight_under(stacks, "[no stack]")) / napped, 1, abs=0.25)


def test_a_joining_parent_and_an_idle_pool_are_not_blamed(anyone):
    result = record(anyone, "sleepy")
    verdict = anyone.report()["verdict"]
    assert verdict["bound"] == "locks_or_sleep" and verdict["share"] > 0.8
    assert verdict["path"][:2] == ["sleepy_worker", "take_a_nap"]
    assert result.stderr.startswith("Bound by locks or sleep")
    command = shlex.split(result.stderr.split("See it: ")[1].splitlines()[0])
    anyone.ptk(*command[1:])
    assert "take_a_nap" in (anyone.dir / "wait.svg").read_text()

    record(anyone, "busy")
    report = anyone.report()
    skip_if_crowded_out(report)
    assert report["verdict"]["bound"] == "cpu"
    assert report["verdict"]["path"] == ["busy_worker", "compute", "spin"]


def test_a_contended_lock_is_blamed_though_one_thread_always_runs(anyone):
    record(anyone, "contended")
    report = anyone.report()
    verdict = report["verdict"]
    if verdict["bound"] == "too_few_cpus":
        skip_if_crowded_out(report)
    assert (verdict["bound"], verdict["path"][0]) == ("locks_or_sleep", "contender")


def test_eight_spinning_threads_on_two_cores_wait_for_a_cpu(anyone):
    two = sorted(os.sched_getaffinity(0))[:2]
    arguments = ("record", "--", build("record/waiting.c"), "crowded")
    result = anyone.ptk(*arguments, preexec_fn=lambda: os.sched_setaffinity(0, two))
    report = anyone.report()
    assert report["verdict"]["bound"] == "too_few_cpus" and report["verdict"]["share"] > 0.6
    assert report["time"]["runqueue_s"] > 1.5
    assert result.stderr.startswith("Too few CPUs")


def test_a_cold_check_waits_for_the_disk_under_the_reading_path(anyone):
    tdb = program("tdb")
    anyone.run(tdb, "init", "--empty")
    lines = []
    for index in range(1500):
        path = anyone.dir / f"file{index}"
        size = path.write_bytes(os.urandom(4096 if index % 25 else 1 << 20))
        lines.append(f"{path} {size} {'0' * 64}\n")
    os.sync()
    (anyone.dir / "trust").write_text("".join(lines))
    anyone.run(tdb, "load", "trust")
    anyone.ptk("record", "--", tdb, "check", "--cold", "--jobs", 1)
    report = anyone.report()
    time = report["time"]
    if time["wait_disk_s"] + time["wait_unknown_s"] < 0.02:
        pytest.skip("the temporary folder is not on a disk that makes readers wait")
    disk = ending_in(anyone.folded("--view", "wait"), "[waiting: disk]")
    reading = sum(w for stack, w in disk.items() if has_chain(stack, "hash_file", "read_block"))
    # The table has the inferred waits under the same function as the stacks have.
    rows = [row for row in anyone.report("--view", "wait")["rows"] if row["waiting"] == "disk"]
    if can_check("the caller of read, which they intercept"):
        in_table = sum(row["self"] for row in rows if row["name"] == "read_block")
        assert in_table == weight_under(disk, "read_block")
    if not anyone.is_root and sum(disk.values()) < 1500 * 100:
        pytest.skip("the rest passed, but this disk answers too fast for a poll to find the waiter")
    assert reading > 0.7 * sum(disk.values()) > 0


def test_no_waits_measures_none_and_shows_no_zero(me):
    result = record(me, "sleepy", options=("--no-waits",))
    report = me.report()
    assert report["verdict"] is None and report["time"]["wait_other_s"] is None
    assert "Bound by" not in result.stderr
    assert "--no-waits" in me.ptk("export", "--view", "wall", "-o", "a.svg", status=1).stderr


def test_a_run_that_is_all_start_up_gets_no_verdict(me):
    me.ptk("record", "--", "true")
    report = me.report()
    assert (report["verdict"] is None) == (report["time"]["elapsed_s"] < 0.02)


def test_a_path_through_stripped_code_is_folded_and_not_focused_on(anyone):
    anyone.ptk("record", "--", build("record/waiting.c", "-s"), "naps")
    verdict = anyone.report()["verdict"]
    assert (verdict["path"], verdict["focus"]) == (["[waiting]", "usleep"], None)

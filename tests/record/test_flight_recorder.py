"""--keep and --trigger: snapshots of the last stretch of a run."""

import os
import re
import shutil
import signal
import sys

import pytest

from harness import FIXTURES, assert_near, build, need, program, wait_until

# Far above what a loaded machine adds to a wait for a free lock.
HOLD_MS, TRIGGER = 400, "lock > 300ms"


def stall(first=800, hold=HOLD_MS, pause=0, count=1, after=900, *more):
    return [build("record/stall.c"), first, hold, pause, count, after, *more]


def snapshots(runner, reason, pattern="s-*.ptk"):
    paths = sorted(runner.dir.glob(pattern), key=lambda path: int(path.stem[2:]))
    reports = [runner.report(path) for path in paths]
    return [report for report in reports if report["slice"]["reason"] == reason]


def keep(runner, time, *arguments, **options):
    return runner.ptk("record", "--keep", time, "-o", "s-%n.ptk", *arguments, **options)


def assert_lives_add_up(report):
    keys = ("user_s", "system_s", "wait_disk_s", "wait_other_s", "wait_unknown_s", "runqueue_s")
    for thread in report["threads"]:
        assert thread["start_s"] + thread["lifetime_s"] <= report["time"]["elapsed_s"] + 1e-6
        assert sum(thread[key] for key in keys) == pytest.approx(thread["lifetime_s"], abs=0.002)


@pytest.mark.parametrize("rate", [999, 99])
def test_one_stall_gives_one_snapshot_that_names_the_holder(anyone, rate):
    command = ["-F", rate, "--trigger", TRIGGER, "--", *stall(1000, HOLD_MS, 0, 1, 900, "busy")]
    said = keep(anyone, "700ms", *command).stderr
    [report] = snapshots(anyone, "trigger")
    assert len(list(anyone.dir.glob("s-*"))) == 2
    assert re.search(r"wrote s-1.ptk: lock > 300ms: .* in client \d+ and 2 more", said)
    assert report["verdict"]["cause"] and report["wakeup_method"] and report["exit_status"] is None
    assert report["slice"]["offset_s"] > 0.1
    assert_lives_add_up(report)
    marks = report["slice"]["stalls"]
    assert [mark["thread"] for mark in marks] == ["client"] * 3
    for mark in marks:
        assert mark["trigger"] == TRIGGER and not mark["began_earlier"] and not mark["unfinished"]
        assert 0 < mark["start_s"] < report["time"]["elapsed_s"] - mark["duration_s"]
    wait = report["longest_waits"][0]
    assert wait["cause"] == "lock" and "lookup" in wait["path"]
    assert wait["waker"]["path"][:2] == ["main", "rebuild_index"]
    longest = max(mark["duration_s"] for mark in marks)
    assert longest == pytest.approx(wait["duration_s"], abs=0.001)
    text = anyone.ptk("report", "--waits", "s-1.ptk").stdout
    assert "Stall: lock > 300ms" in text and "rebuild_index" in text
    [last] = snapshots(anyone, "end")
    assert last["exit_status"] == 0


@pytest.mark.statistical
def test_a_stall_of_120_ms_in_a_frugal_run(anyone):
    keep(anyone, "1s", "-F99", "--trigger", "lock > 50ms", "--", *stall(1200, 120, 0, 1, 500))
    reports = snapshots(anyone, "trigger")
    # A holder that loses its CPU makes a true stall of its own.
    assert_near(len(reports), 1, abs=0)
    wait = reports[0]["longest_waits"][0]
    assert_near(wait["duration_s"], 0.12, abs=0.02)
    assert wait["waker"]["path"][:2] == ["main", "rebuild_index"]


def test_a_stall_that_is_longer_than_the_time_kept_is_covered_whole(me):
    keep(me, "100ms", "--trigger", TRIGGER, "--", *stall(400, 1000, 0, 1, 700))
    [report] = snapshots(me, "trigger")
    assert len(report["slice"]["stalls"]) == 3
    for mark in report["slice"]["stalls"]:
        assert mark["duration_s"] > 0.7 and mark["start_s"] > 0 and not mark["began_earlier"]
    assert report["longest_waits"][0]["duration_s"] > 0.7


def test_a_pool_that_waits_for_work_is_no_stall(anyone):
    """The pool's waits on its condition variable last 150 ms, and the clients never meet."""
    keep(anyone, "1s", "--trigger", "lock > 140ms", "--", *stall(1200, 0, 0, 0, 0))
    assert all(
        mark["thread"] != "worker"
        for reason in ("trigger", "end")
        for report in snapshots(anyone, reason)
        for mark in report["slice"]["stalls"]
    )
    assert "worker" in {thread["name"] for thread in snapshots(anyone, "end")[0]["threads"]}


def test_a_semaphore_that_serves_as_a_lock_triggers(root):
    keep(root, "2s", "--trigger", TRIGGER, "--", *stall(1000, HOLD_MS, 0, 1, 900, "semaphore"))
    [report] = snapshots(root, "trigger")
    assert {mark["thread"] for mark in report["slice"]["stalls"]} == {"client"}


def test_a_python_lock_that_is_held_for_longer_than_the_time_kept(anyone):
    script = shutil.copy(FIXTURES / "record/python_lock.py", anyone.dir)
    keep(anyone, "1s", "--trigger", TRIGGER, "--", sys.executable, script)
    stacks = anyone.folded("--view", "wall", "s-1.ptk")
    if not any("python_lock.py" in name for stack in stacks for name in stack):
        pytest.skip("this Python's frames cannot be read")
    [report] = snapshots(anyone, "trigger")
    marked = {mark["tid"] for mark in report["slice"]["stalls"]}
    waits = [wait for wait in report["longest_waits"] if wait["tid"] in marked]
    assert len(marked) == 2 and all(wait["duration_s"] > 1 for wait in waits[:2])
    assert all("client (python_lock.py)" in wait["path"] for wait in waits[:2])


def test_each_snapshot_leads_with_the_stall_that_caused_it(me):
    said = keep(me, "10s", "--trigger", TRIGGER, "--", *stall(100, HOLD_MS, 900, 2, 900)).stderr
    first, second = snapshots(me, "trigger")
    assert [mark["is_new"] for mark in second["slice"]["stalls"]] == [False] * 3 + [True] * 3
    starts = [float(start) for start in re.findall(r"wrote .* from ([\d.]+) s", said)]
    assert starts[1] > starts[0] + 1
    assert not any(mark["is_new"] for mark in snapshots(me, "end")[0]["slice"]["stalls"])


def test_a_slow_call_triggers_and_stacks_stay_whole(root):
    command = stall(500, HOLD_MS, 0, 1, 600)
    probed = root.ptk("stat", "-e", f"uprobe:{command[0]}:lookup", "--", "true", status=None)
    if probed.returncode:
        pytest.skip("uprobes do not work here")
    trigger = f"uprobe:{command[0]}:rebuild_index > 300ms"
    keep(root, "200ms", "--trigger", trigger, "--", *command)
    [report] = snapshots(root, "trigger")
    [mark] = report["slice"]["stalls"]
    assert mark["trigger"] == trigger and mark["thread"] == "stall" and not mark["began_earlier"]
    assert mark["duration_s"] >= HOLD_MS / 1000
    assert [event["name"] for event in report["events"]] in (["cpu-clock"], ["cycles"])
    stacks = [stack for stack in root.folded("s-1.ptk") if "rebuild_index" in stack]
    assert stacks and all("main" in stack for stack in stacks)


def test_a_wait_for_a_cpu_triggers(anyone):
    cpu = min(os.sched_getaffinity(0))
    script = "timeout 0.8 sh -c 'while :; do :; done' & nice -10 timeout 0.8 yes >/dev/null; wait"
    pinned = ["taskset", "-c", cpu, "sh", "-c", script]
    keep(anyone, "5s", "--trigger", "runqueue > 20ms", "--", *pinned)
    marks = snapshots(anyone, "end")[0]["slice"]["stalls"]
    assert marks and all(mark["duration_s"] > 0.02 for mark in marks)
    assert snapshots(anyone, "trigger")


def test_a_storm_backs_off_and_says_what_it_left_out(me):
    keep(me, "100ms", "--trigger", "lock > 5ms", "--", *stall(0, 30, 20, 60, 0))
    reports = snapshots(me, "trigger")
    ends = [report["slice"]["offset_s"] + report["time"]["elapsed_s"] for report in reports]
    assert len(ends) >= 3
    for index in range(2, len(ends)):
        assert ends[index] - ends[index - 1] >= 0.5 * 2 ** (index - 2)
    problems = [each for report in reports for each in report["health"]["problems"]]
    assert any("are marked in none" in problem["message"] for problem in problems)


def test_triggers_stop_at_their_limit(me):
    command = ["--trigger", "lock > 5ms", "--max-snapshots", 1, "--", *stall(0, 30, 20, 30, 0)]
    said = keep(me, "100ms", *command).stderr
    assert len(snapshots(me, "trigger")) == len(snapshots(me, "end")) == 1
    assert said.count("they have reached --max-snapshots") == 1


def test_triggers_leave_half_of_a_small_disk(root):
    need("unshare")
    command = " ".join(map(str, stall(0, 30, 20, 50, 0)))
    record = f"{program('ptk')} record --keep 100ms --trigger 'lock > 5ms' -o s/%n.svg"
    script = f"mkdir s; mount -t tmpfs -o size=400k none s || exit 77; {record} -- {command}; ls s"
    result = root.run("unshare", "-m", "sh", "-c", script, status=None)
    if result.returncode == 77 or result.stderr.startswith("unshare"):
        pytest.skip("cannot mount a small file system")
    assert "more than half of the disk's free space" in result.stderr
    assert "No space" not in result.stderr and len(result.stdout.split()) <= 3


def test_a_signal_writes_the_last_stretch_and_the_target_never_sees_it(anyone):
    script = "trap 'touch signalled' USR1; touch began; while [ ! -e over ]; do sleep 0.05; done"
    options = ["--keep", "300ms", "-o", "s-%n.ptk", "-o", "s-%n.folded"]
    then = ["--then", 'echo "$PTK_FILE" >> list']
    with anyone.start(program("ptk"), "record", *options, *then, "sh", "-c", script) as recorder:
        wait_until((anyone.dir / "began").exists)
        anyone.run("sleep", 0.8)
        for number in (1, 2):
            recorder.send_signal(signal.SIGUSR1)
            wait_until((anyone.dir / f"s-{number}.folded").exists)
        (anyone.dir / "over").touch()
        assert f"kill -USR1 {recorder.pid}" in recorder.communicate()[1]
    assert recorder.returncode == 0 and not (anyone.dir / "signalled").exists()
    first, second = snapshots(anyone, "signal")
    assert first["slice"]["offset_s"] > 0 and first["time"]["elapsed_s"] >= 0.3
    assert second["slice"]["offset_s"] >= first["slice"]["offset_s"]
    names = [f"s-{number}.{ending}" for number in (1, 2, 3) for ending in ("folded", "ptk")]
    assert sorted((anyone.dir / "list").read_text().split()) == names


def test_a_stall_that_goes_on_is_marked_as_such(me):
    keep(me, "5s", "--trigger", TRIGGER, "--for", "1.2s", "--", *stall(0, 60000))
    marks = snapshots(me, "end")[0]["slice"]["stalls"]
    assert len(marks) == 3 and all(mark["unfinished"] for mark in marks)


def test_the_last_snapshot_takes_a_plain_name_and_keeps_the_earlier_file(me):
    me.ptk("record", "--", "true")
    earlier = (me.dir / "profile.ptk").read_bytes()
    assert me.report()["slice"] is None
    me.ptk("record", "--keep", "1s", "--", "sh", "-c", "exit 3", status=3)
    assert (me.dir / "profile.ptk.old").read_bytes() == earlier
    assert me.report()["slice"] == {"reason": "end", "offset_s": 0, "stalls": []}


def test_a_snapshot_holds_only_its_own_processes_with_their_command_lines(me):
    script = f'{build("record/steady.c")} children 1500; sh -c "sleep 0.6; :" last; :'
    keep(me, "100ms", "--args", "--", "sh", "-c", script)
    [report] = snapshots(me, "end")
    assert_lives_add_up(report)
    assert 3 <= len(report["threads"]) < 500
    processes = me.ptk("report", "--view", "wall", "--sort", "process", "s-1.ptk").stdout
    assert "sh -c sleep 0.6; : last" in processes


@pytest.mark.parametrize("text", ["LOCK>300ms", "  lock  >=  300ms ", "Lock\t> 300ms\r"])
def test_a_trigger_as_people_type_it(me, text):
    keep(me, "5s", "--trigger", text, "--", *stall(0, HOLD_MS, 0, 1, 0))
    assert snapshots(me, "end")[0]["slice"]["stalls"][0]["trigger"] == TRIGGER


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--trigger", TRIGGER], "needs --keep"),
        (["--then", "true"], "needs --keep or --every"),
        (["--keep", "1s", "--every", "1s"], "give one"),
        (["--keep", "0"], "between 10ms and 168h"),
        (["--every", "soon"], "soon"),
        (["--keep", "1s", "--io"], "sums up a whole run"),
        (["--keep", "1s", "--max-snapshots", "1"], "needs --trigger"),
        (["--keep", "1s", "--trigger", "lock"], "quote it for the shell"),
        (["--keep", "1s", "--trigger", "sleep > 1s"], "not one of lock, disk, runqueue"),
        (["--keep", "1s", "--trigger", "lock > 5us"], "at least 1ms"),
        (["--keep", "1s", "--trigger", "lock > long"], "long"),
        (["--keep", "1s", "--trigger", TRIGGER, "--no-waits"], "does not go with --no-waits"),
        (["--keep", "1s", "--trigger", TRIGGER, "--call-graph", "none"], "known by its stack"),
        (["--keep", "1s", "--trigger", "uprobe:./absent:f > 1s"], "absent"),
        (["--keep", "1s", "-o", "absent/%n.ptk"], "cannot write"),
    ],
)
def test_what_cannot_work_is_refused_before_the_command_runs(me, arguments, message):
    assert message in me.ptk("record", *arguments, "--", "touch", "ran", status=125).stderr
    assert not (me.dir / "ran").exists() and not list(me.dir.glob("*.ptk"))

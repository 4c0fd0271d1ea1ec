"""Who kept whom waiting, and the verdict's cause, for programs where that is known."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import FIXTURES, assert_near, build, need, program, share_under, weight_under

RELEASED = FIXTURES.parent / "formats" / "version-1.ptk"
SHORTAGES = ("other_processes", "own_threads", "steal", "cpu_quota", "unknown")


def causes(*arguments):
    return [build("waits/causes.c"), *arguments]


def record(user, *command, options=(), **more):
    """Returns the microseconds that the program says its steps took."""
    result = user.ptk("record", "-o", "profile.ptk", *options, "--", *command, **more)
    return {name: int(us) for name, us in re.findall(r"^(\w+) (\d+)$", result.stdout, re.M)}


def running(stacks):
    return {stack: weight for stack, weight in stacks.items() if "[waiting" not in stack[-1]}


def assert_cause(user, cause, function=None):
    """Other work on the machine rightly changes the verdict, and then the test is skipped."""
    report = user.report()
    verdict, time = report["verdict"], report["time"]
    if verdict["cause"] != cause and verdict["bound"] == "too_few_cpus":
        assert verdict["cause"] in SHORTAGES
        if time["runqueue_s"] > 0.3 * time["elapsed_s"] or verdict["cause"] == "steal":
            pytest.skip("other work kept the program off the CPUs")
    assert verdict["cause"] == cause, verdict
    assert function is None or function in verdict["path"], verdict
    return verdict


@pytest.mark.statistical
@pytest.mark.parametrize("heartbeat", ["join", "leave"])
def test_the_critical_path_is_work_then_the_longer_branch_then_work(anyone, heartbeat):
    took = record(anyone, *causes("stages", heartbeat))
    path = anyone.folded("--view", "critical")
    elapsed = anyone.report()["time"]["elapsed_s"] * 1e6
    assert sum(path.values()) == pytest.approx(elapsed, abs=2)
    assert_near(weight_under(path, "long_sleep"), took["long_sleep"], rel=0.1)
    for step in ("first_work", "last_work"):
        assert_near(weight_under(running(path), step), 300_000, rel=0.1)
    assert weight_under(path, "side_work") == 0
    # Joining the heartbeat waits for the rest of one beat.
    beats = weight_under(path, "heartbeat")
    assert beats <= (elapsed - sum(took.values()) if heartbeat == "join" else 0)


@pytest.mark.statistical
@pytest.mark.parametrize("lock", ["mutex", "semaphore"])
def test_one_long_hold_is_blamed_three_times_and_tops_the_waits(anyone, lock):
    held = record(anyone, *causes("stall", lock))["rebuild_index"]
    waits = anyone.report()["longest_waits"]
    assert not [wait for wait in waits if {"idle_worker", "heartbeat"} & set(wait["path"])
                and wait["cause"] != "runqueue"]  # fmt: skip
    top = waits[0]
    assert_near(top["duration_s"] * 1e6, held, rel=0.15)
    assert top["cause"] == "lock" and top["path"][:2] == ["client", "lookup"]
    if lock == "semaphore" and not anyone.is_root:
        return  # It has no owner, and several threads run at the wake-up.
    assert top["waker"]["tid"] != top["tid"] and "rebuild_index" in top["waker"]["path"]
    blame = anyone.folded("--view", "blame")
    on_cpu = weight_under(anyone.folded(), "rebuild_index")
    assert_near(weight_under(running(blame), "rebuild_index"), 3 * on_cpu, rel=0.15)
    text = anyone.ptk("report", "--waits", "--limit", 1).stdout
    assert f"held up by causes {top['waker']['tid']} ({top['waker']['method']})" in text


def test_root_traces_wakeups_and_an_ordinary_user_infers_them(anyone):
    record(anyone, *causes("convoy"))
    report = anyone.report()
    methods = {wait["waker"]["method"] for wait in report["longest_waits"] if wait["waker"]}
    assert report["wakeup_method"] in methods
    if not anyone.is_root:
        assert methods == {"inferred"}
    elif report["wakeup_method"] != "traced":
        pytest.skip("root has no tracepoints here")
    anyone.ptk("export", "--view", "blame", "-o", "blame.svg")
    assert ("wakers are inferred" in (anyone.dir / "blame.svg").read_text()) != anyone.is_root


def test_a_shell_pipeline_names_its_slow_stage(anyone):
    stage = shlex.join(map(str, causes("stage")))
    record(anyone, "sh", "-c", f"{stage} first | {stage} slow | {stage} >/dev/null")
    for view in ("critical", "blame"):
        stacks = running(anyone.folded("--view", view))
        assert weight_under(stacks, "slow_stage") > 4 * weight_under(stacks, "quick_stage")
    assert "slow_stage" in anyone.report()["verdict"]["path"]


@pytest.mark.statistical
def test_make_names_its_long_chain(anyone):
    """The side steps must be over before c1 is, or c2 truly waits for one to free a job slot."""
    need("make")
    step = causes()[0]
    (anyone.dir / "Makefile").write_text(
        f"all: c3 s1 s2\nc3: c2\nc2: c1\n"
        f"c1 c2 c3:\n\t@{step} chain-step\ns1 s2:\n\t@{step} side-step\n"
    )
    record(anyone, "make", "-j2", env={"MAKEFLAGS": "", "MFLAGS": ""})
    path = running(anyone.folded("--view", "critical"))
    assert_near(weight_under(path, "chain_step"), 300_000, rel=0.1)
    assert weight_under(path, "side_step") == 0


@pytest.mark.statistical
@pytest.mark.parametrize("kind", ["unix", "tcp", "epoll"])
def test_the_path_crosses_a_socket_between_two_processes(anyone, kind):
    record(anyone, *causes("converse", kind))
    for view in ("critical", "blame"):
        stacks = running(anyone.folded("--view", view))
        assert_near(weight_under(stacks, "handle_request"), 300_000, rel=0.2)


@pytest.mark.parametrize(
    "name, cause, function",
    [
        ("compute", "cpu", "cruncher"),
        ("exit-elsewhere", "cpu", "cruncher"),
        ("nap", "sleep", "napper"),
        ("convoy mutex", "lock", "update_account"),
        ("convoy semaphore", "lock", "update_account"),
    ],
)
def test_the_verdict_names_the_cause_beside_idle_threads(anyone, name, cause, function):
    record(anyone, *causes(*name.split()))
    verdict = assert_cause(anyone, cause, function)
    if cause == "lock":
        assert verdict["waiter_path"][:2] == ["teller", "acquire"] and verdict["view"] == "blame"


def test_the_verdict_on_the_kernel(anyone):
    record(anyone, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=6000", "status=none")
    assert_cause(anyone, "kernel")


def test_the_verdict_on_the_disk(anyone):
    record(anyone, *causes("disk"))
    time = anyone.report()["time"]
    if time["wait_disk_s"] < 0.55 * time["elapsed_s"]:
        pytest.skip("the temporary folder is not on a disk that makes writers wait")
    assert_cause(anyone, "disk", "write_through")


def test_the_verdict_on_a_slow_pipe(anyone):
    command = ("record", "-o", "profile.ptk", "--", *causes("input"))
    with anyone.start(program("ptk"), *command, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(0.4)
        process.communicate()
    assert_cause(anyone, "io", "read_input")


@pytest.mark.parametrize("call", ["read", "epoll"])
def test_a_server_with_few_requests_is_idle_and_shows_its_busy_time(anyone, call):
    command = ("record", "-o", "profile.ptk", "--", *causes("serve", call))
    with anyone.start(program("ptk"), *command) as process:
        with socket.create_connection(("127.0.0.1", int(process.stdout.readline()))) as client:
            for _ in range(3):
                time.sleep(0.15)
                client.send(b"?")
                assert client.recv(1)
        summary = process.communicate()[1]
    assert_cause(anyone, "idle", "handle_request")
    assert summary.startswith("Idle: ") and "of its busy time is in" in summary
    assert not [wait for wait in anyone.report()["longest_waits"] if wait["cause"] == "io"]


def test_an_attached_server_is_idle_beside_its_timer(anyone):
    with anyone.start(*causes("serve")) as server:
        try:
            server.stdout.readline()
            anyone.ptk("record", "-o", "profile.ptk", "-p", server.pid, "--for", "400ms")
        finally:
            server.kill()
    assert assert_cause(anyone, "idle")["method"] == "totals"


def test_a_server_that_is_stopped_through_ptk_goes_by_its_totals(anyone):
    command = ("record", "-o", "profile.ptk", "--", *causes("serve"))
    with anyone.start(program("ptk"), *command) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.terminate()
        process.communicate()
    assert assert_cause(anyone, "idle")["method"] == "totals"


def test_a_stored_profile_keeps_its_wakeups(me):
    stored = RELEASED.with_name("version-1-wakeups.ptk")
    top = me.report(stored)["longest_waits"][0]
    assert (top["cause"], top["waker"]["method"]) == ("lock", "traced")
    assert "rebuild_index" in top["waker"]["path"]
    blamed = weight_under(me.folded(stored, "--view", "blame"), "rebuild_index")
    assert blamed == pytest.approx(360_000, rel=0.05)


def test_the_gil_is_a_lock_with_a_holder(anyone):
    if not Path("/usr/bin/python3").exists():
        pytest.skip("there is no system Python")
    shutil.copy(FIXTURES / "waits" / "gil.py", anyone.dir)
    record(anyone, "/usr/bin/python3", "gil.py")
    assert "[waiting for the GIL]" in assert_cause(anyone, "lock", "crunch (gil.py)")["waiter_path"]


def test_a_java_monitor_is_a_lock_whatever_the_threads_are_called(me):
    need("javac", "java")
    subprocess.run(["javac", "-d", me.dir, FIXTURES / "waits" / "Monitor.java"], check=True)
    record(me, "java", "-cp", ".", "Monitor")
    assert_cause(me, "lock", "Monitor.holdMonitor")


def test_a_path_through_templates_has_the_nearest_own_function(me):
    record(me, build("waits/templates.cc", compiler="g++"))
    verdict = me.report()["verdict"]
    assert any(name.startswith("count_matches") for name in verdict["path"]), verdict
    assert "std::" in verdict["path"][-1] and verdict["focus"].startswith("count_matches")


def test_every_export_and_filter_shows_the_same_critical_path(me):
    record(me, *causes("nap"))
    view = ("--view", "critical")
    whole = me.folded(*view)
    total = sum(whole.values())
    assert me.report(*view)["total"] == total
    for name in ("path.pb.gz", "path.json"):
        me.ptk("export", *view, "-o", name)
        again = me.folded(name)
        assert share_under(again, "napper") == pytest.approx(share_under(whole, "napper"), abs=1e-3)
    me.ptk("export", *view, "-o", "path.svg", "-o", "path.html")
    assert "napper" in (me.dir / "path.svg").read_text()
    assert "napper" in me.ptk("script", *view).stdout
    assert sum(me.folded(*view, "--time", "50ms,150ms").values()) == pytest.approx(100_000, abs=2)
    threads = me.report()["threads"]
    parts = [sum(me.folded(*view, "--thread", thread["tid"]).values()) for thread in threads]
    assert sum(parts) == total and sorted(parts)[-1] >= 300_000

    shutil.move(me.dir / "profile.ptk", me.dir / "nap.ptk")
    record(me, *causes("compute"))
    diff = json.loads(me.ptk("diff", *view, "--json", "nap.ptk", "profile.ptk").stdout)
    assert diff["before"]["total"] == total
    assert diff["after"]["total"] == sum(me.folded(*view).values())


def test_profiles_without_wakeups_say_so(me):
    record(me, *causes("nap"))
    me.ptk("export", "profile.ptk", "profile.ptk", "-o", "merged.ptk")
    shutil.copy(RELEASED, me.dir / "released.ptk")
    for name in ("merged.ptk", "released.ptk"):
        report = me.report("-i", name)
        assert report["longest_waits"] is None and report["wakeup_method"] is None
        for options in (["--waits"], ["--view", "blame"], ["--view", "critical"]):
            assert "holds no wake-ups" in me.ptk("report", "-i", name, *options, status=1).stderr
    assert me.report("-i", "merged.ptk")["verdict"]["cause"] == "sleep"


def test_the_summary_the_report_and_the_json_give_one_verdict(anyone):
    summary = anyone.ptk("record", "--", *causes("convoy")).stderr
    verdict = summary.split("\n\n")[0]
    assert anyone.ptk("report").stdout.startswith(verdict + "\n")
    assert verdict.startswith(anyone.report()["verdict"]["text"])


def test_a_flood_of_switches_is_pooled_and_still_has_a_whole_path(anyone):
    record(anyone, build("record/waiting.c"), "ping-pong", 20_000)
    report = anyone.report()
    path = anyone.folded("--view", "critical")
    assert sum(path.values()) == pytest.approx(report["time"]["elapsed_s"] * 1e6, abs=2)
    assert (anyone.dir / "profile.ptk").stat().st_size < 100_000


def test_the_sample_stalls_while_its_table_grows(me):
    record(me, build("../../samples/stall/stall.c"))
    stalls = [wait for wait in me.report()["longest_waits"] if wait["waker"]]
    holder = next(wait["waker"] for wait in stalls if "grow" in wait["waker"]["path"])
    assert holder["path"][:3] == ["fill", "insert", "grow"]
    assert holder["file"].endswith("stall.c") and 16 <= holder["line"] <= 35

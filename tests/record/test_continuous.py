"""--every and --then, and the recipe for systemd and Pyroscope."""

import base64
import http.server
import os
import re
import shlex
import shutil
import signal
import threading
import urllib.parse

import pytest

from harness import ROOT, assert_near, build, need, program, wait_until, weight_under

RECIPE = ROOT / "samples" / "continuous"
SPIN = ["sh", "-c", "while :; do :; done"]


def parts(runner, ending="ptk"):
    return sorted(runner.dir.glob(f"p-*.{ending}"), key=lambda path: int(path.stem[2:]))


def merge(runner):
    runner.ptk("export", *parts(runner), "-o", "merged.ptk")
    return runner.report("merged.ptk")


def every(runner, time, *arguments, **options):
    return runner.ptk("record", "--every", time, "-o", "p-%n.ptk", *arguments, **options)


def test_every_event_is_in_exactly_one_part(anyone):
    faults = ["-e", "page-faults", "-c", 1, "--call-graph", "dwarf,512"]
    every(anyone, "20ms", *faults, "--", build("record/steady.c"), "faults", 6000)
    reports = [anyone.report(path) for path in parts(anyone)]
    assert len(reports) >= 5
    for before, after in zip(reports, reports[1:]):
        end = before["slice"]["offset_s"] + before["time"]["elapsed_s"]
        assert after["slice"]["offset_s"] == pytest.approx(end, abs=1e-8)
    assert [report["exit_status"] for report in reports] == [None] * (len(reports) - 1) + [0]
    lost = sum(report["health"]["lost"] for report in reports)
    stacks = anyone.folded(*parts(anyone))
    assert 6000 - lost <= sum(n for stack, n in stacks.items() if stack[-1] == "touch") <= 6000


@pytest.mark.statistical
def test_a_hundred_parts_add_up_to_the_cpu_time(anyone):
    said = every(anyone, "30ms", "-q", "--", build("record/steady.c"), "spin", 3000).stdout
    used = float(said)
    assert_near(min(len(parts(anyone)), 100), 100, abs=5)
    merged = merge(anyone)
    assert merged["slice"] is None and merged["health"]["lost"] == 0
    assert_near(merged["time"]["user_s"] + merged["time"]["system_s"], used, rel=0.01)
    # Samples and switches also count stolen time, so only `make bench` holds them to 1%.
    on_cpu = sum(thread["user_s"] + thread["system_s"] for thread in merged["threads"])
    assert on_cpu > 0.99 * used
    if merged["unit"] == "us":
        assert_near(merged["total"] / 1e6, on_cpu, rel=0.05)


def test_a_wait_is_divided_among_the_parts_that_it_crosses(anyone):
    every(anyone, "100ms", "--", "sleep", 0.75)
    reports = [anyone.report("--view", "wall", path) for path in parts(anyone)]
    assert len(reports) >= 3
    for report in reports[1:-1]:
        assert report["total"] / 1e6 == pytest.approx(report["time"]["elapsed_s"], abs=0.001)
    lived = sum(thread["lifetime_s"] for report in reports for thread in report["threads"])
    assert lived >= 0.75
    assert sum(report["total"] for report in reports) / 1e6 == pytest.approx(lived, abs=0.01)


def test_processes_keep_their_names_and_stacks_across_sweeps(me):
    """The parts hold every process, though the recorder has renumbered its threads many times."""
    every(me, "100ms", "--", build("record/steady.c"), "children", 4000)
    merged = merge(me)
    if merged["health"]["lost_records"]:
        pytest.skip("records of processes were lost")
    children = {(t["name"], t["pid"]) for t in merged["threads"] if t["name"] != "steady"}
    assert len(children) >= 4000 * 0.99
    assert all(name == f"child-{pid % 7}" for name, pid in children)
    stacks = me.folded("--view", "wall", *parts(me))
    assert not [stack for stack in stacks if stack[0] != "steady" and "await_child" in stack]
    assert weight_under(stacks, "await_child")


def test_tracepoint_fields_follow_their_samples(root):
    event = ["-e", "syscalls:sys_enter_write"]
    if root.ptk("stat", *event, "--", "true", status=None).returncode:
        pytest.skip("there are no tracepoints here")
    script = "for i in 1 2 3 4 5 6 7 8; do printf %${i}00s x; sleep 0.04; done >/dev/null"
    every(root, "50ms", *event, "--", "sh", "-c", script)
    assert len(parts(root)) >= 3
    assert sum(root.folded("--weight-by", "count", *parts(root)).values()) == 3600


def test_a_loss_is_charged_to_its_own_part_and_said_aloud(me):
    """The target stops ptk while it takes more faults than the rings can hold."""
    faults = f"{build('record/steady.c')} faults 5000"
    script = (
        "await() { until [ -e $1 ]; do sleep 0.05; done; }; await p-1.ptk;"
        f"kill -STOP $PPID; {faults}; kill -CONT $PPID; set -- p-*; await p-$(($# + 8)).ptk"
    )
    said = every(me, "50ms", "-q", "-e", "page-faults", "-c", 1, "--", "sh", "-c", script).stderr
    losses = {path.name: me.report(path)["health"]["lost"] for path in parts(me)}
    worst = max(losses, key=losses.get)
    assert 1000 < sum(losses.values()) < 6000 and f"{worst} lacks" in said
    assert losses["p-1.ptk"] == losses[parts(me)[-1].name] == 0


def test_no_sliver_follows_the_last_part_of_a_timed_run(me):
    every(me, "500ms", "--for", "1s", "--", "sleep", 60)
    lengths = [me.report(path)["time"]["elapsed_s"] for path in parts(me)]
    assert min(lengths) > 0.049 and sum(lengths) >= 1


def test_the_last_part_ends_with_an_attached_target(anyone):
    """A frugal recorder notices the end up to a second later."""
    with anyone.start("sleep", "2.3") as target:
        every(anyone, "1s", "-F99", "-p", target.pid)
    reports = [anyone.report(path) for path in parts(anyone)]
    assert reports
    for report in reports:
        [thread] = report["threads"]
        assert thread["lifetime_s"] == pytest.approx(report["time"]["elapsed_s"], abs=0.05)


def test_a_stall_without_a_stack_is_not_passed_over_in_silence(anyone):
    every(anyone, "1m", "-F99", "--", build("record/stall.c"), 600, 120, 0, 1, 600)
    report = anyone.report("p-1.ptk")
    listed = [wait for wait in report["longest_waits"] if wait["thread"] == "client"]
    assert len(listed) + report["unjudged_waits"] >= 3
    text = anyone.ptk("report", "--waits", "p-1.ptk").stdout
    assert "No thread was held up" not in text
    assert ("may have been stalls" in text) == bool(report["unjudged_waits"])


def test_names_never_overwrite(me):
    (me.dir / "a-2.folded").write_text("mine")
    outputs = ["a-%n.folded", "%t.pb.gz", "100%%-%q.svg.gz"]
    options = [word for name in outputs for word in ("-o", name)]
    me.ptk("record", "--every", "100ms", *options, "--", "sleep", 0.6, env={"TZ": "Asia/Tokyo"})
    assert (me.dir / "a-2.folded").read_text() == "mine"
    numbers = sorted(int(path.stem[2:]) for path in me.dir.glob("a-*"))
    assert len(numbers) >= 3 and numbers == list(range(1, len(numbers) + 1))
    assert {path.name for path in me.dir.glob("100*")} == {
        f"100%-%q-{number}.svg.gz" for number in numbers if number != 2
    }
    timed = [path.name for path in me.dir.glob("*.pb.gz")]
    assert len(timed) == len(numbers) - 1
    assert all(re.fullmatch(r"\d{8}T\d{6}Z(-\d+)?\.pb\.gz", name) for name in timed)
    now, minute_ago = (
        me.run("date", "-u", "-d", when, "+%Y%m%dT%H%M%SZ").stdout for when in ("now", "-1 min")
    )
    assert all(minute_ago[:16] < name[:16] <= now[:16] for name in timed)


def test_a_percent_sign_stays_in_an_ordinary_recording(me):
    me.ptk("record", "-o", "%n-%t%%.ptk", "--", "true")
    assert (me.dir / "%n-%t%%.ptk").exists()


def test_a_slow_command_holds_nothing_up(me):
    """Each command lasts until the target has ended, which it does only after six parts."""
    then = 'until [ -e over ]; do sleep 0.05; done; echo "$PTK_FILE" >> list'
    script = "until [ -e p-6.ptk ]; do sleep 0.05; done; touch over"
    every(me, "50ms", "--then", then, "--", "sh", "-c", script)
    assert sorted((me.dir / "list").read_text().split()) == sorted(p.name for p in parts(me))


def test_a_failing_command_is_reported_and_its_file_stays(me):
    name = "a b;$(touch x)'-%n.ptk"
    then = 'test -s "$PTK_FILE" && ! read -r line && exit 7'
    options = ["--every", "100ms", "-o", name, "--then", then]
    said = me.ptk("record", *options, "--", "sleep", 0.25, input="typed\n").stderr
    files = list(me.dir.glob("*.ptk"))
    assert files and not (me.dir / "x").exists()
    assert all(f"--then failed with status 7 for {path.name}" in said for path in files)


def test_an_interrupt_leaves_a_command_that_does_not_end(me):
    then = "echo $$ > pid.new; mv pid.new pid; exec sleep 60 >/dev/null 2>&1"
    command = [program("ptk"), "record", "--every", "1h", "-o", "p-%n.ptk", "--then", then, "true"]
    with me.start(*command) as recorder:
        wait_until((me.dir / "pid").exists)
        wait_until(lambda: recorder.send_signal(signal.SIGINT) or recorder.poll() is not None)
        said = recorder.communicate()[1]
    pid = int((me.dir / "pid").read_text())
    os.kill(pid, signal.SIGKILL)
    assert f"--then has not ended for p-1.ptk, and is left running (pid {pid})" in said


def test_a_part_that_cannot_be_written_does_not_end_the_recording(me):
    (me.dir / "out").mkdir()
    script = "mv out gone; until grep -q 'cannot write' said; do sleep 0.05; done; mv gone out"
    with open(me.dir / "said", "w") as said:
        options = ["--every", "50ms", "-o", "out/%n.ptk"]
        me.ptk("record", *options, "--", "sh", "-c", script, status=125, stderr=said)
    last = max((me.dir / "out").iterdir(), key=lambda path: int(path.stem))
    assert me.report(last)["exit_status"] == 0


class Pyroscope(http.server.BaseHTTPRequestHandler):
    """Accepts what Pyroscope's server API documents for POST /ingest, and nothing else."""

    REQUIRED = {"name", "from", "until"}
    OPTIONAL = {"format", "sampleRate", "spyName", "units", "aggregationType"}

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_valid = (
            url.path == "/ingest"
            and self.REQUIRED <= set(query) <= self.REQUIRED | self.OPTIONAL
            and re.fullmatch(r"[\w.-]+(\{\w+=[^,{}]+(,\w+=[^,{}]+)*\})?", query["name"])
            and 0 < int(query["from"]) <= int(query["until"])
            and query.get("format") == "pprof"
            and "form" not in self.headers["Content-Type"]
        )
        status = self.server.statuses.pop(0) if self.server.statuses else 200 if is_valid else 400
        if status == 200:
            self.server.accepted.append((query, self.headers, body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def pyroscope():
    need("curl")
    with http.server.HTTPServer(("127.0.0.1", 0), Pyroscope) as server:
        server.accepted, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def unit_command(replacements):
    """ExecStart as systemd would run it."""
    unit = (RECIPE / "ptk-profile@.service").read_text().replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    for old, new in replacements.items():
        assert old in line
        line = line.replace(old, str(new))
    assert not re.search("[$%]", line.replace("%%", "").replace("$$", ""))
    return shlex.split(line.replace("%%", "%").replace("$$", "$"))


def test_the_unit_sends_every_part_and_keeps_what_was_refused(root, cgroup, pyroscope):
    pyroscope.statuses = [503]
    command = unit_command({"%i": "shop@15-main", "/usr/local/bin": RECIPE})
    answer = f'[ "$5" = shop@15-main.service ] && echo {cgroup}'
    (root.dir / "systemctl").write_text(f"#!/bin/sh\n{answer}\n")
    (root.dir / "systemctl").chmod(0o755)
    environment = {
        "PART_SECONDS": "1",
        "PATH": f"{root.dir}:{program('ptk').parent}:{os.environ['PATH']}",
        "PYROSCOPE_URL": f"http://127.0.0.1:{pyroscope.server_port}/",
        "no_proxy": "127.0.0.1",
        "SERVICE": "shop@15-main",
        "PYROSCOPE_AUTH": "user:secret",
        "PYROSCOPE_ORG": "tenant",
    }
    with root.start(*SPIN) as service:
        try:
            (cgroup / "cgroup.procs").write_text(str(service.pid))
            with root.start(*command, env=environment) as recorder:
                wait_until(lambda: pyroscope.accepted or recorder.poll() is not None)
                recorder.terminate()
                said = recorder.communicate()[1]
        finally:
            service.kill()
    assert recorder.returncode == 0, said
    [kept] = root.dir.glob("*.pb.gz")
    assert f"--then failed with status 22 for {kept.name}" in said
    samples = 0
    for query, headers, body in pyroscope.accepted:
        assert query["name"] == f"shop_15-main{{host={os.uname().nodename}}}"
        assert headers["X-Scope-OrgID"] == "tenant"
        assert base64.b64decode(headers["Authorization"].split()[1]) == b"user:secret"
        (root.dir / "sent").write_bytes(body)
        stacks = root.folded("sent")
        assert all(stack[0] == "sh" for stack in stacks)
        samples += len(stacks)
    assert samples


def test_systemd_accepts_the_unit(me):
    need("systemd-analyze")
    shutil.copy(RECIPE / "ptk-profile@.service", me.dir / "ptk-profile@shop.service")
    (me.dir / "shop.service").write_text("[Service]\nExecStart=/bin/true\n")
    result = me.run("systemd-analyze", "verify", me.dir / "ptk-profile@shop.service")
    assert "ptk-profile" not in result.stdout + result.stderr

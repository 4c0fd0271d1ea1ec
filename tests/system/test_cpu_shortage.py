"""Why the target's threads waited for a CPU."""

import contextlib
import os

from harness import build, wait_until

CPU = max(os.sched_getaffinity(0))


def spinners(*arguments):
    return [build("system/spinners.c"), *arguments]


def cpus_of(user, *arguments, **options):
    light = ["--no-inline", "--no-kernel", "-F", 99]  # what ptk takes is nobody's fault
    user.ptk("record", "-o", "profile.ptk", *light, *arguments, **options)
    report = user.report()
    cpus, verdict = report["context"]["cpus"], report["verdict"]
    if "--no-waits" not in arguments:
        assert (verdict["bound"], verdict["cause"]) == ("too_few_cpus", cpus["waiting_cause"])
        assert ("quota of 0.05 CPUs" in verdict["text"]) == (verdict["cause"] == "cpu_quota")
    return cpus


@contextlib.contextmanager
def running(user, *command, **options):
    with user.start(*command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_command_that_moves_under_a_quota(root, limited):
    limited.limit(0.05)
    script = f'echo $$ > {limited.members}; exec "$@"'
    cpus = cpus_of(root, "--", "sh", "-c", script, "sh", *spinners(1, 1200))
    assert (cpus["waiting_cause"], cpus["quota"]) == ("cpu_quota", 0.05), cpus
    assert cpus["throttled_s"] > cpus["waiting_s"] / 2


def test_an_ordinary_user_attaches_under_a_quota(ordinary, limited):
    limited.limit(0.05)
    with running(ordinary, *spinners(1, 60000), preexec_fn=limited.enter) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2)
        cpus = cpus_of(ordinary, "-p", target.pid, "--for", "1s")
    assert (cpus["waiting_cause"], cpus["quota"]) == ("cpu_quota", 0.05), cpus


def test_a_quota_that_is_not_reached_is_not_blamed(root, limited):
    limited.limit(1.5)
    cpus = cpus_of(root, "--", "taskset", "-c", CPU, *spinners(8, 500), preexec_fn=limited.enter)
    assert (cpus["waiting_cause"], cpus["quota"]) == ("own_threads", 1.5), cpus


def test_one_pinned_thread_beside_other_processes(anyone):
    with running(anyone, *spinners(4, 60000, CPU)) as hogs:
        wait_until(lambda: len(os.listdir(f"/proc/{hogs.pid}/task")) == 5)
        cpus = cpus_of(anyone, "--", *spinners(1, 700, CPU))
    assert (cpus["waiting_cause"], cpus["usable"]) == ("other_processes", 1), cpus
    assert 0.4 < cpus["others"] and 0 <= cpus["stolen"] <= 1


def test_more_threads_than_cpus(anyone):
    cpus = cpus_of(anyone, "--", "taskset", "-c", CPU, *spinners(8, 500))
    assert (cpus["waiting_cause"], cpus["usable"]) == ("own_threads", 1), cpus


def test_without_waits_nothing_is_claimed(me):
    assert cpus_of(me, "--no-waits", "--", "true") is None

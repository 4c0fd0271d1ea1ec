"""Fixtures for every test, and the closing line of a run."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("harness")
from harness import Runner  # noqa: E402


@pytest.fixture
def workdir():
    """An empty folder that the ordinary user can reach and write."""
    path = Path(tempfile.mkdtemp(prefix="ptk-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def me(workdir):
    """Runs commands as whoever runs the tests."""
    return Runner(workdir, ordinary=False)


@pytest.fixture
def root(workdir):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return Runner(workdir, ordinary=False)


@pytest.fixture
def ordinary(workdir):
    """Runs commands without privileges."""
    return Runner(workdir, ordinary=True)


@pytest.fixture(params=["root", "ordinary"])
def anyone(request):
    """Runs the test twice: as root and as an ordinary user."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def cgroup(root):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [path for _, path, _, flags, *_ in mounts if "perf_event" in flags.split(",")]
    roots += [path for _, path, kind, *_ in mounts if kind == "cgroup2"]
    try:
        folder = Path(roots[0]) / root.dir.name
        folder.mkdir()
    except (IndexError, OSError):
        pytest.skip("cannot make a cgroup")
    yield folder
    folder.rmdir()


def pytest_configure():
    """A shell's background job ignores these, and so would every program that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def pytest_runtest_protocol(item, nextitem):
    """A busy machine or hypervisor bends sampled figures away from a thread's CPU time. A test that
    misses a tolerance, or fails while time is stolen, gets two more tries, aloud."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries_left in (2, 1, 0):
        before = stolen_seconds()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        stolen = stolen_seconds() - before
        failed = [r.longreprtext for r in reports if r.failed and r.when == "call"]
        if not failed or not tries_left or (stolen < 0.015 and " ± " not in failed[0]):
            break
        cause = [line for line in failed[0].splitlines() if line.startswith("E ")][:2]
        item.warn(UserWarning(f"run again ({stolen:.2f} s stolen) after {cause}"))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")

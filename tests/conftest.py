"""Fixtures for every test, and the closing line of a run."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
import policy  # noqa: E402
from harness import AS_LONE_USER, Runner, cache_root, wait_until  # noqa: E402


@pytest.fixture(autouse=True)
def empty_caches():
    yield
    for cache in cache_root().iterdir():
        shutil.rmtree(cache, ignore_errors=True)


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


@pytest.fixture
def lone_user(root):
    """An ordinary user whose allowance of locked memory no other test uses."""
    return Runner(root.dir, ordinary=True, as_user=AS_LONE_USER)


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


class CpuCgroup:
    """The quota is on the parent of the cgroup that processes enter."""

    def __init__(self, name):
        self.is_version_1 = Path("/sys/fs/cgroup/cpu/cpu.shares").exists()
        self.parent = Path("/sys/fs/cgroup", "cpu" if self.is_version_1 else "", name)
        self.quota = self.parent / ("cpu.cfs_quota_us" if self.is_version_1 else "cpu.max")
        self.members = self.parent / "inner" / "cgroup.procs"

    def limit(self, cpus):
        self.quota.write_text(str(int(cpus * 100000)))

    def enter(self):
        self.members.write_text("0")


@pytest.fixture
def limited(root):
    cgroup = CpuCgroup(root.dir.name)
    try:
        cgroup.members.parent.mkdir(parents=True)
    except OSError:
        pytest.skip("cannot make a CPU cgroup")
    try:
        if not cgroup.quota.exists():
            pytest.skip("new cgroups get no CPU quota")
        yield cgroup
        wait_until(lambda: not cgroup.members.read_text())
    finally:
        cgroup.members.parent.rmdir()
        cgroup.parent.rmdir()


def pytest_configure(config):
    config.pluginmanager.register(policy)
    # Each Runner has a cache of its own. What runs without one must stay out of the real home.
    os.environ["PTK_NO_CACHE"] = "1"
    # A shell's background job ignores these, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")

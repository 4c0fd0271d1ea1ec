"""Boots the guest once for all the selected cases. `make check-guest` prepares it."""

import os
import tempfile
from pathlib import Path

import emulator
import pytest

GUEST = os.environ.get("PTK_GUEST")
collect_ignore_glob = [] if GUEST else ["*"]


def pytest_configure(config):
    config.addinivalue_line("markers", "guest(script, programs): what a case runs in the guest")


def case_of(item):
    marker = item.get_closest_marker("guest")
    return marker and emulator.Case(*marker.args, **marker.kwargs)


@pytest.fixture(scope="session")
def outcomes(request):
    cases = list(dict.fromkeys(filter(None, map(case_of, request.session.items))))
    with tempfile.TemporaryDirectory(prefix="ptk-guest-") as folder:
        yield emulator.run(Path(GUEST), cases, Path(folder))


@pytest.fixture
def ran(request, outcomes):
    """What the script of the test's `guest` mark left behind. Tests may share a script."""
    outcome = outcomes[case_of(request.node)]
    assert outcome.text("status") == "0\n", outcome.text("output")
    return outcome

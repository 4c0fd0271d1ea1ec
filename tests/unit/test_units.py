"""Runs each cmocka program in this folder."""

import re
from pathlib import Path

import pytest
from harness import BUILD

PROGRAMS = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(me, name):
    result = me.run(BUILD / "tests" / "unit" / name, status=None)
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert re.search(r"PASSED  \] [1-9]", output), output

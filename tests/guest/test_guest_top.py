"""ptk top with no target, which only the guest may try."""

import re

import pytest


@pytest.mark.guest(
    """
    loop 100000 &
    ptk top -d 0.2 --for 1.5 >boards
    kill $!
    fails 125 ordinary ptk top --for 1 2>refused
    """,
    programs=("guest/loop.c",),
)
def test_no_target_means_the_whole_machine(ran):
    last = ran.text("boards").split("\n\n")[-1]
    assert last.startswith("all CPUs: cycles")
    assert re.search(r"Function\n.* loop +spin\n", last)
    assert "top watches the whole machine" in ran.text("refused")
    assert "name a command or a process of your own" in ran.text("refused")

"""Hard frames on aarch64, where return addresses live in a register and PLTs have no CFI."""

import pytest
from harness import has_chain, share_under

CHAINS = {
    "in_handler": ("handler", "leaf"),
    "in_vdso": ("in_vdso",),
    "lazy_binding": ("lazy_binding",),
    "prologues": ("prologues", "also_prologue", "all_prologue"),
    "last_call": ("last_call", "never_returns", "leaf"),
    "with_alloca": ("with_alloca", "leaf"),
    "realigned": ("realigned", "leaf"),
    "through_jit": ("leaf",),
    "switching": ("in_coroutine", "leaf"),
    "cloning": ("cloning",),
}
SCRIPT = f"""
for case in {" ".join(CHAINS)}; do
    ptk record -e cycles:u -c 100003 --no-waits --no-inline -o $case.folded -- \
        env LD_BIND_NOT=1 hard_frames $case
done
"""


@pytest.mark.guest(SCRIPT, programs=("unwind/hard_frames.c",))
@pytest.mark.parametrize("case", CHAINS)
def test_hard_frames_are_whole(ran, case):
    stacks = ran.folded(f"{case}.folded")
    assert share_under(stacks, "[truncated]") <= 0.01, stacks
    assert share_under(stacks, *CHAINS[case]) >= 0.05, stacks
    for stack in stacks:
        if has_chain(stack, *CHAINS[case]) and case != "switching":
            assert stack[1] == "_start" and has_chain(stack, "main", "run", case), stack

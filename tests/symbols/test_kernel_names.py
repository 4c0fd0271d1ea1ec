"""/proc/kallsyms, real and made up."""

import collections
import random
import re
from pathlib import Path

import pytest
from naming import ask, names

KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 T __sched_text_start
ffffffff81000100 t __schedule
ffffffff81000200 t copy_page.isra.0.cold
ffffffff81000300 T _etext
ffffffff82000000 D jiffies
ffffffffc0200000 t second_read\t[second]
ffffffffc0100080 T first_write\t[first]
ffffffffc0100000 t first_read\t[first]
"""


def test_functions_end_where_they_should(me):
    (me.dir / "kallsyms").write_text(KALLSYMS)
    expected = {
        0xFFFFFFFF81000010: "startup_64",
        0xFFFFFFFF810001FF: "__schedule",
        0xFFFFFFFF81000200: "copy_page",
        0xFFFFFFFF81000310: None,
        0xFFFFFFFF82000010: None,
        0xFFFFFFFFC010007F: "first_read",
        0xFFFFFFFFC0100090: "first_write",
        0xFFFFFFFFC0110000: None,
        0xFFFFFFFFC0200010: "second_read",
        0x1000: None,
    }
    assert names(me, "kallsyms", expected, kind="kallsyms") == list(expected.values())


def test_hidden_addresses_are_refused_with_a_remedy(me):
    (me.dir / "kallsyms").write_text(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS) * 200)
    result = ask(me, "kallsyms", "kallsyms", [], status=1)
    assert "hides the addresses" in result.stderr and "kernel.kptr_restrict" in result.stderr


def test_this_kernel(me):
    at = collections.defaultdict(list)
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, kind, name, *module = line.split()
        if not module:
            at[int(address, 16)].append((kind, name))
    if len(at) == 1:
        pytest.skip("the kernel hides its addresses")
    plain = [
        (address, name)
        for address, [(kind, name), *aliases] in at.items()
        if not aliases and kind in "Tt" and re.fullmatch(r"[a-z]\w+", name)
    ]
    chosen = dict(random.Random(4).sample(plain, 500))
    assert names(me, "/proc/kallsyms", chosen, kind="kallsyms") == list(chosen.values())

"""`ptk collapse` and `ptk script`."""

import re

import ptk_bytes
import pytest
from harness import corpus, parse_folded


def test_every_expected_file_of_the_corpus_matches(me):
    folder = corpus("perf-script")
    expected = sorted((folder / "expected").glob("*.txt"))
    assert len(expected) == 48
    for path in expected:
        name, option = path.stem.split("-collapsed-")
        result = me.ptk("collapse", f"--{option}", folder / f"{name}.txt")
        assert result.stdout == path.read_text(), path.name


@pytest.mark.parametrize(
    "thread, frame, option, expected",
    [
        ("a b", "ns::f(int) const+0x1f (/x)", "--all", "a_b;ns::f"),
        ("go", "net/http.(*Client).Do (/x)", "--all", "go;net/http.(*Client).Do"),
        ("cc", "n::(anonymous namespace)::f(int) (/x)", "--all", "cc;n::(anonymous namespace)::f"),
        ("cc", "(anonymous namespace)::f (/x)", "--all", "cc"),
        ("js", "a\"b';c (/tmp/perf-9.map)", "--jit", "js;ab:c_[j]"),
        ("java", "La/B;::f->La/C;::g (/tmp/perf-9.map)", "--all", "java;a/B:::f_[j];a/C:::g_[i]"),
        ("node", "La/B (/tmp/perf-9.map)", "--kernel", "node;La/B"),
        ("sh", "f ([ext4])", "--kernel", "sh;f_[k]"),
        ("sh", "[unknown] (/lib/libz.so)", "--addrs", "sh;[libz.so <1f>]"),
        ("sh", "[unknown] ([unknown])", "--kernel", "sh;[unknown]"),
        ("sh", "f\x1b[2J (/x)", "--pid", "sh-7;f\\x1b[2J"),
        ("sh", "f (/x)", "--tid", "sh-7/8;f"),
    ],
)
def test_tidying(me, thread, frame, option, expected):
    text = f"{thread} 7/8 1.0: 3 cycles:\n\t1f {frame}\n\n"
    assert me.ptk("collapse", option, input=text * 2).stdout == f"{expected} 6\n"


def test_one_event_is_kept(me):
    text = "sh 1 1.0: 5 cycles:u:\n\t1 f (m)\n\nsh 1 1.1: 70 faults:u:\n\t1 g (m)\n"
    result = me.ptk("collapse", input=text)
    assert result.stdout == "sh;f 5\n" and "'faults:u'" in result.stderr
    for name in "faults:u", "faults":
        assert me.ptk("collapse", f"--event-filter={name}", input=text).stdout == "sh;g 70\n"
    error = me.ptk("collapse", "--event-filter=no", input=text, status=1).stderr
    assert "the input has 'cycles:u'" in error


def test_several_files_add_up(me):
    (me.dir / "a").write_text("sh 1 1.0: 5 e:\n\t1 f (m)\n")
    (me.dir / "b").write_text("sh 1 1.0: 7 e:\n\t1 g (m)\n\nsh 1 1.0: 1 e:\n\t1 f (m)\n")
    assert me.ptk("collapse", "a", "b").stdout == "sh;f 6\nsh;g 7\n"


def test_other_inputs_are_refused(me):
    assert "line 1 is: a;b 1" in me.ptk("collapse", input="a;b 1\n", status=1).stderr
    path = ptk_bytes.write_sample(me.dir / "profile.ptk")
    assert "ptk export --format folded" in me.ptk("collapse", path, status=1).stderr


def test_script_prints_records_in_time_order(me):
    ptk_bytes.write_sample(me.dir / "profile.ptk")
    records = me.ptk("script").stdout.split("\n\n")
    assert [re.sub(" +", " ", record) for record in records[:2]] == [
        "app 40/40 [000] 0.001000: 2000000 cpu-clock: \n"
        "\t 30 [unknown] (/usr/lib/libw.so)\n"
        "\t 10 main (/usr/lib/libw.so)",
        "io 2 40/41 [000] 0.002000: 4000000 cpu-clock: \n"
        "\t 20 step (inlined)\n"
        "\t 20 work (/usr/lib/libw.so)\n"
        "\t 0 [truncated] ([unknown])",
    ]
    assert len(records) == 4 + 1


@pytest.mark.parametrize("view", ["cpu", "wait", "wall"])
def test_script_text_gives_the_same_stacks_in_nanoseconds(me, view):
    ptk_bytes.write_sample(me.dir / "profile.ptk")
    (me.dir / "text").write_text(me.ptk("script", "--view", view).stdout)
    expected = {stack: us * 1000 for stack, us in me.folded("--view", view, "--tags").items()}
    assert me.folded("text", "--tags") == expected
    assert sum(parse_folded(me.ptk("collapse", "text").stdout).values()) == sum(expected.values())

"""ptk report on folded stacks and perf script text, whose answers are known exactly."""

import collections
import random

import pytest

from small_terminal import on_terminal

STACKS = "main;a;leaf 50\nmain;a 10\nmain;b;r;r;s;r;leaf 30\nmain;c 10\n"


def write(me, text, name="in.folded"):
    (me.dir / name).write_bytes(text.encode("utf-8", "surrogateescape"))
    return name


def costs(rows, *keys):
    def key(row):
        return tuple(row[name] for name in keys) if len(keys) > 1 else row[keys[0]]

    return {key(row): (row["self"], row["total"]) for row in rows}


def paths(report):
    """A tree as {path: total}."""
    found, totals = [], {}
    for node in report["tree"]["nodes"]:
        above = () if node["parent"] is None else found[node["parent"]]
        assert node["depth"] == len(above)
        found.append((*above, node["name"]))
        totals[found[-1]] = node["total"]
    return totals


@pytest.fixture
def script(me):
    def sample(thread, *frames):
        lines = [f"\t1000 {name} (/lib/{module})\n" for module, name in reversed(frames)]
        return f"{thread} 1.5: 1000 cpu-clock:\n{''.join(lines)}\n"

    main, sort = ("app", "main"), ("libc.so", "qsort")
    text = (
        3 * sample("app 7/7", main, sort, ("app", "compare"))
        + 2 * sample("pool 7/8", main, sort)
        + 4 * sample("pool 7/9", main, ("libz.so", "compare"))
    )
    return write(me, text, "in.txt")


def test_recursion_counts_once(me):
    functions = me.report(write(me, STACKS))["functions"]
    assert [row["name"] for row in functions[:3]] == ["leaf", "a", "c"]
    assert costs(functions, "name") == {
        "leaf": (80, 80),
        "a": (10, 60),
        "c": (10, 10),
        "main": (0, 100),
        "b": (0, 30),
        "r": (0, 30),
        "s": (0, 30),
    }


def test_what_folded_stacks_cannot_know_is_null(me):
    report = me.report(write(me, STACKS))
    assert (report["version"], report["total"], report["samples"]) == (1, 100, None)
    for key in "whole", "truncated", "lost", "throttled", "unnamed_frames":
        assert report["health"][key] is None
    assert set(report["time"].values()) == {None}
    assert me.report("in.folded", "--weight-by", "samples")["samples"] is None
    assert "does not say what was lost" in me.ptk("report", "in.folded").stdout


@pytest.mark.parametrize("seed", range(3))
def test_random_stacks_agree_with_counting_by_hand(me, seed):
    chance = random.Random(seed)
    stacks = [
        (chance.choices("abcdef", k=chance.randint(1, 9)), chance.randint(1, 99))
        for _ in range(200)
    ]
    name = write(me, "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks))
    expected = {
        f: (sum(w for s, w in stacks if s[-1] == f), sum(w for s, w in stacks if f in s))
        for f in "abcdef"
    }
    assert costs(me.report(name)["functions"], "name") == expected
    assert costs(me.report(name, "--sort", "line")["rows"], "name") == expected

    def tree(choose):
        totals = collections.Counter()
        for stack, weight in stacks:
            path = choose([f for i, f in enumerate(stack) if stack[i - 1 : i] != [f]])
            for length in range(1, len(path) + 1):
                totals[tuple(path[:length])] += weight
        return totals

    def from_a(path):
        return path[path.index("a") :] if "a" in path else []

    for options, choose in [
        (["-g", "caller"], list),
        (["-g", "callee"], lambda path: path[::-1]),
        (["--callees", "a"], from_a),
        (["--callers", "a"], lambda path: from_a(path[::-1])),
    ]:
        assert paths(me.report(name, "--percent-limit", "0", *options)) == tree(choose)
    least = sum(weight for _, weight in stacks) * 0.02
    heavy = {path: weight for path, weight in tree(lambda p: p[::-1]).items() if weight >= least}
    assert paths(me.report(name, "--call-graph", "callee,2")) == heavy


def test_trees_as_text(me):
    name = write(me, STACKS)
    assert me.ptk("report", "-g", name).stdout.splitlines()[3:12] == [
        "  100.0%         main",
        "   60.0%  10.0%  |-a",
        "   50.0%  50.0%  | leaf",
        "   30.0%         |-b",
        "   30.0%         | r",
        "   30.0%         | s",
        "   30.0%         | r",
        "   30.0%  30.0%  | leaf",
        "   10.0%  10.0%  `-c",
    ]
    lines = me.ptk("report", "--callers", "leaf", "-g", "fractal", name).stdout.splitlines()
    assert [line.split() for line in lines[3:7]] == [
        ["80.0%", "leaf"],
        ["62.5%", "|-a"],
        ["100.0%", "|", "main"],
        ["37.5%", "`-r"],
    ]


def test_sums_by_module_and_thread(me, script):
    def by(keys, *columns):
        return costs(me.report(script, "--weight-by", "samples", "-s", keys)["rows"], *columns)

    assert by("dso", "module") == {"app": (3, 9), "libc.so": (2, 5), "libz.so": (4, 4)}
    assert by("comm", "thread") == {"app": (3, 3), "pool": (6, 6)}
    assert by("thread", "pid", "tid") == {(7, 7): (3, 3), (7, 8): (2, 2), (7, 9): (4, 4)}
    assert by("comm,sym", "thread", "name")["pool", "qsort"] == (2, 2)
    functions = costs(me.report(script)["functions"], "module", "name")
    assert functions["app", "compare"] == (3000, 3000)
    assert functions["libz.so", "compare"] == (4000, 4000)
    table = me.ptk("report", script, "-n", "--sort", "tid").stdout
    assert "44.4% 4.00 us 4 7 9 pool" in " ".join(table.split())


def test_filters_and_limits(me, script):
    def names(*options):
        return [row["name"] for row in me.report(script, *options)["functions"]]

    assert names("--dsos", "libc.so,/lib/libz.so") == ["compare", "qsort"]
    assert names("--thread", "8") == ["qsort", "main"]
    assert names("--percent-limit", "30") == ["compare", "compare"]
    assert names("--children", "--limit", "2") == ["main", "qsort"]
    assert "no module 'libq.so'" in me.ptk("report", script, "-d", "libq.so", status=1).stderr


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--sort", "colour"], 2, "not one of function"),
        (["--percent-limit", "120"], 2, "from 0 to 100"),
        (["--call-graph", "sideways"], 2, "not one of caller"),
        (["--callers", "a", "--callees", "a"], 2, "cannot be combined"),
        (["--callers", "Leef"], 1, "did you mean 'leaf'?"),
    ],
)
def test_misuse_names_its_cause(me, options, status, message):
    assert message in me.ptk("report", write(me, STACKS), *options, status=status).stderr


def test_a_terminal_gets_colour_and_its_width(me):
    long_name = "ns::" + "é" * 200
    name = write(me, f"main;{long_name} 5\nmain;\x1b[2J\udcff 3\n")
    assert "\x1b[1m" in on_terminal(me, 80, "report", name)
    plain = on_terminal(me, 50, "report", name, NO_COLOR="1")
    assert "\x1b" not in plain and "\\x1b[2J\\xff" in plain
    assert max(map(len, plain.splitlines())) == 50
    piped = me.ptk("report", name).stdout
    assert long_name in piped and "\x1b" not in piped


def test_a_very_deep_stack(me):
    name = write(me, ";".join(f"f{i}" for i in range(20000)) + " 1\n")
    for order in "caller", "callee":
        assert me.ptk("report", "-g", order, name).stdout.count("100.0%") >= 20000


def test_a_filter_that_keeps_nothing_is_mentioned(me):
    assert "no sample matches" in me.ptk("report", write(me, STACKS), "--focus", "none").stderr
    assert not me.ptk("report", "in.folded", "--focus", "leaf").stderr

"""The SVG as it shows without scripts."""

import pytest

from viewing import AWKWARD_NAMES, COPY_FULL, DISK, RUNQUEUE, SLEEP, UNKNOWN
from viewing import Still, export, make_profile, sample

INNER_WIDTH = 1168


def draw(runner, folded, *options):
    (runner.dir / "in.folded").write_text(folded)
    return Still(export(runner, "out.svg", "in.folded", *options))


def draw_rows(runner, rows, *options):
    make_profile(runner, rows)
    return Still(export(runner, "out.svg", *options))


def draw_difference(runner, before, after, *options):
    (runner.dir / "before.folded").write_text(before)
    (runner.dir / "after.folded").write_text(after)
    runner.ptk("diff", "before.folded", "after.folded", "-o", "out.svg", *options)
    return Still(runner.dir / "out.svg")


def test_frames_are_as_wide_as_their_share_and_sorted_by_name(me):
    still = draw_rows(
        me, [sample(0, "main c", 10000), sample(1, "main a", 60000), sample(2, "main b", 30000)]
    )
    assert still.rows() == [["a", "b", "c"], ["main"], ["app"], ["all"]]
    for name, start, share in (("a", 0, 0.6), ("b", 0.6, 0.3), ("c", 0.9, 0.1)):
        assert still[name].x == pytest.approx(16 + start * INNER_WIDTH, abs=0.01)
        assert still[name].width == pytest.approx(share * INNER_WIDTH - 1, abs=0.01)
    assert still["a"].tip == "a (60.0 ms, 60.0%) in app"
    assert "100 ms of cpu-clock in 3 samples" in still.text


def test_each_kind_of_frame_has_its_colour_and_a_legend(me):
    rows = [sample(0, "main i:tiny k:sys"), sample(1, "j:hot ?:/lib/libz.so", end=COPY_FULL)]
    still = draw_rows(me, rows)
    tones = {"main": "user", "tiny": "inlined", "sys": "kernel", "hot": "jit", "app": "thread"}
    tones.update({"[libz.so]": "unnamed", "[truncated]": "truncated"})
    assert {name: still[name].tone for name in tones} == tones
    assert "user code\ninlined\nkernel\nJIT code\nno symbol\ncallers missing" in still.text
    assert "disk wait" not in still.text


def test_the_profiles_problems_are_on_the_picture(me):
    rows = [sample(i, "main", end=COPY_FULL * (i % 2)) for i in range(200)]
    assert "100 stacks (50.0%) are truncated" in draw_rows(me, rows).text


def test_a_function_keeps_its_colour_from_graph_to_graph(me):
    first = draw(me, "".join(f"f{i} 1\n" for i in range(20)))
    second = draw(me, "".join(f"other;f{i} {i + 1}\n" for i in reversed(range(20))))
    styles = [first[f"f{i}"].style for i in range(20)]
    assert styles == [second[f"f{i}"].style for i in range(20)]
    assert len(set(styles)) > 1


@pytest.mark.parametrize("options", [[], ["--reverse"], ["--flamechart"]])
def test_code_that_mostly_waits_takes_the_colour_of_the_wait(me, options):
    waits = {"load": DISK, "nap": SLEEP, "odd": UNKNOWN, "queue": RUNQUEUE}
    rows = [sample(i, name, state=state) for i, (name, state) in enumerate(waits.items())]
    still = draw_rows(me, [*rows, sample(9, "spin")], "--view", "wall", *options)
    tones = [still[name].tone for name in (*waits, "spin")]
    assert tones == ["wait-disk", "wait-other", "wait-unknown", "wait-cpu", "user"]


def test_title_width_and_filters(me):
    rows = [sample(0, "main a"), sample(1, "main b")]
    still = draw_rows(me, rows, "--title", "<Mine>", "--width", "632", "--focus", "b")
    assert still.root.get("width") == "632" and still["b"].width == 599
    assert still.text.startswith("<Mine>\n") and "only stacks with 'b'" in still.text


def test_inverted_and_reversed(me):
    folded = "main;a;leaf 2\nmain;b;leaf 1\nmain 1\n"
    assert draw(me, folded, "--inverted").rows() == [["all"], ["main"], ["a", "b"], ["leaf"] * 2]
    still = draw(me, folded, "--reverse")
    assert still.rows() == [["main", "main"], ["a", "b"], ["leaf", "main"], ["all"]]
    assert still["leaf"].tip == "leaf (3, 75.0%)"


def test_a_chart_keeps_each_thread_in_time_order(me):
    stacks = ["main z", "main z", "main", "main a", "main z"]
    rows = [sample(2 * i, stack) for i, stack in enumerate(stacks)]
    rows += [sample(2 * i + 1, "work", thread=(2, "app")) for i in range(3)]
    still = draw_rows(me, rows, "--flamechart")
    assert still.rows() == [["z", "a", "z"], ["main", "work"], ["app", "app"], ["all"]]
    assert still["a"].x == 16 + 3 / 8 * INNER_WIDTH


def test_a_chart_of_folded_stacks_keeps_the_order_of_the_lines(me):
    still = draw(me, "main;z 1\nmain;z 2\nmain;a 4\nmain;z 1\n", "--flamechart")
    assert still.rows() == [["z", "a", "z"], ["main"], ["all"]]
    assert still["a"].x == 16 + 3 / 8 * INNER_WIDTH


def test_a_chart_refuses_what_has_no_order(me):
    (me.dir / "in.folded").write_text("a;b 1\n" * (2**20 + 1))
    result = me.ptk("export", "in.folded", "--flamechart", "-o", "out.svg", status=1)
    assert "--flamechart needs samples in order" in result.stderr
    make_profile(me, [sample(0, "main")])
    result = me.ptk("export", "--flamechart", "--reverse", "-o", "out.svg", status=None)
    assert result.returncode and "--reverse" in result.stderr
    assert not (me.dir / "out.svg").exists()


def test_what_min_width_hides_is_said(me):
    folded = "big 9599\nspeck 1\n" + "".join(f"small{i};x 100\n" for i in range(4))
    still = draw(me, folded, "--min-width", "20")
    assert still.rows() == [["big", "frames too narrow to draw"], ["all"]]
    assert "5 branches narrower than 20 px (together 4.0% of the width)." in still.text
    still = draw(me, folded, "--min-width", "0")
    assert still["speck"].tip == "speck (1, <0.1%)" and "Not drawn" not in still.text


def test_an_empty_view_says_so(me):
    still = draw_rows(me, [sample(0, "main")], "--focus", "absent")
    assert not still.frames and "No samples" in still.text


def test_very_deep_stacks_are_cut_aloud(me):
    still = draw(me, ";".join(["f"] * 50000) + " 1\n")
    assert len(still.frames) == 1000 and "Not drawn: frames past row 1,000." in still.text


def test_names_stay_text(me):
    still = draw_rows(me, [sample(0, list(AWKWARD_NAMES))], "--inverted")
    assert [frame.label for frame in still.frames[2:]] == list(AWKWARD_NAMES.values())


def test_long_labels_are_cut_between_characters(me):
    still = draw(me, f"{'é' * 300};{'語' * 300} 1\n", "--inverted")
    assert [frame.label for frame in still.frames[1:]] == ["é" * 173 + "…", "語" * 86 + "…"]


BEFORE = "main;same 1000\nmain;old;part 2000\nmain;up 1000\nmain;down 3000\n"
AFTER = "main;same 1000\nmain;fresh 2000\nmain;up 3000\nmain;down 1000\n"


def test_a_difference_shows_what_vanished_and_what_appeared(me):
    still = draw_difference(me, BEFORE, AFTER)
    tones = {"same": "same", "old": "gone", "part": "gone", "fresh": "new", "up": "more"}
    tones.update(down="less", main="same")
    assert {name: still[name].tone for name in tones} == tones
    assert still["old"].width == still["fresh"].width == pytest.approx(INNER_WIDTH * 2 / 11, abs=2)
    assert still["old"].tip == "old (2,000 before, 0 after)"


def test_a_difference_within_sampling_noise_is_not_coloured(me):
    for name, small, large in (("before.ptk", 4, 100), ("after.ptk", 8, 400)):
        stacks = ["small"] * small + ["large"] * large
        make_profile(me, [sample(i, stack) for i, stack in enumerate(stacks)], name)
    me.ptk("diff", "before.ptk", "after.ptk", "-o", "out.svg")
    still = Still(me.dir / "out.svg")
    assert (still["small"].tone, still["large"].tone) == ("same", "more")


def test_a_normalised_difference_ignores_the_length_of_the_run(me):
    still = draw_difference(me, "a 1000\nb 3000\n", "a 2000\nb 6000\n", "--normalise")
    assert {frame.tone for frame in still.frames} == {"same"}
    assert "before is scaled by 2" in still.text

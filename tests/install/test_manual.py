"""The installed manual pages, as groff and mandoc see them; and NO_COLOR."""

import re

import pytest
from harness import need, program
from installing import COMMANDS, installed, options_in_help, output


def page(name):
    return installed() / f"share/man/man1/{name}.1"


def render(name):
    need("groff")
    return output("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=300n", page(name))


def test_mandoc_has_no_warning():
    need("mandoc")
    assert output("mandoc", "-Tlint", "-Wwarning", *page("ptk").parent.iterdir()) == ""


def test_the_overview_names_every_command():
    assert re.findall(r"ptk-(\w+)\(1\)", render("ptk")) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_has_every_option_and_examples_that_can_be_pasted(command):
    text = render(f"ptk-{command}")
    assert options_in_help(command)
    assert options_in_help(command) <= set(re.findall(r"-[\w-]+", text))
    for example in re.findall(r"^  ptk .*", output(program("ptk"), command, "--help"), re.M):
        assert example in text
    assert ("121" in text) == ("--fail-if" in options_in_help(command))


def test_the_page_of_tdb_has_all_of_its_help():
    words = output(program("tdb"), "--help").split()
    assert " ".join(words[1:]) in " ".join(render("tdb").replace("DESCRIPTION", "").split())


def test_no_page_for_an_unknown_command(me):
    result = me.ptk("--manual", "recrod", status=2)
    assert not result.stdout and "unknown command 'recrod'" in result.stderr


@pytest.mark.parametrize("value", ["", "1"])
@pytest.mark.parametrize(
    "arguments", [["report", "in.folded"], ["stat", "--fail-if", "elapsed_s > 999", "--", "true"]]
)
def test_no_color(me, arguments, value):
    (me.dir / "in.folded").write_text("app;main;work 100\n")
    both = ("stdout", "stderr")
    shown = me.on_terminal(program("ptk"), *arguments, streams=both, env={"NO_COLOR": value})
    assert bool(re.search(r"\033\[[\d;]*m", shown)) == (value == "")

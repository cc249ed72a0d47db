"""`--help` and `--help-all`."""

import re
import shlex

import pytest
from support import puad
from typer.main import get_command

from pumacli.cli.help import BRIEFS
from pumacli.cli.main import COMMANDS, app

PROGRAM = get_command(app)
every_command = pytest.mark.parametrize("name", ["puad", *COMMANDS])


def help_of(name, flag):
    return puad(*([] if name == "puad" else [name]), flag).out


def listed(text):
    return re.findall(r"^  (?:-\w, )?--([\w-]+)", text.partition(" options:")[2], re.MULTILINE)


@every_command
def test_help_fits_on_a_screen_with_the_everyday_options_and_an_example(name):
    text = help_of(name, "--help")
    assert len(text.splitlines()) <= 26 and max(map(len, text.splitlines())) <= 80
    assert listed(text) == BRIEFS[name].everyday.split()
    assert "Example:\n  puad " in text and "--help-all" in text and "..." not in text.partition("Commands:")[2]
    assert help_of(name, "-h") == text


@every_command
def test_help_all_has_every_option_and_leaves_none_unsorted(name):
    text, command = help_of(name, "--help-all"), PROGRAM.commands.get(name, PROGRAM)
    options = [max(one.opts, key=len)[2:] for one in command.params if one.param_type_name == "option"]
    assert sorted(listed(text)) == sorted([*options, "help"])
    unsorted = {option for option in listed(text.partition("Other options:")[2]) if "completion" not in option}
    assert unsorted <= {"config", "jobs", "scheduler", "quiet", "debug", "help", "help-all"}


@every_command
def test_examples_can_be_typed(name):
    for line in BRIEFS[name].example.splitlines():
        _, command, *words = shlex.split(line)
        if words != ["--help"]:
            assert PROGRAM.commands[command].make_context(command, words).params


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        (["score", "m", "--treshold", "1"], "--help-all"),
        (["train", "--seed", "x"], "--help-all"),
        (["score"], "--help"),
    ],
)
def test_a_usage_error_points_to_the_help_that_answers_it(words, flag):
    assert f"{words[0]} {flag}' for help" in puad(*words, status=2).err

"""Writes commands.md from the program's own help."""

from pathlib import Path

from typer.testing import CliRunner

from pumacli.cli.main import COMMANDS, app

PAGE = Path(__file__).with_name("commands.md")


def page():
    parts = ["# Commands\n\nGenerated from `--help` by `docs/make_commands.py`.\n"]
    for words in ([], *([name] for name in COMMANDS)):
        text = CliRunner().invoke(app, [*words, "--help"], prog_name="puad", terminal_width=120).stdout
        parts.append(f"## {' '.join(['puad', *words])}\n\n```text\n{text}```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())

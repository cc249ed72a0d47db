"""Writes the files in this folder again."""

from pathlib import Path

from pumacli.commands.simulated import write_sample_data

write_sample_data(Path(__file__).parent)

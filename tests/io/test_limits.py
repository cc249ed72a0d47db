"""Input and scratch space that run out."""

import errno
import tempfile
from unittest.mock import patch

import pytest
from support import CLEAN, GRID, refusal, says, write


@pytest.mark.parametrize("depth", [40, 100_000])
def test_deep_json_is_refused_by_its_name(depth):
    write("deep.jsonl", '{"time": "2025-03-18 11:30", "a": ' + '{"b": ' * depth + "1" + "}" * depth + "}\n")
    assert says(refusal("bag", "deep.jsonl", *GRID), "deep.jsonl", 32)


def test_deep_toml_is_refused_by_its_name():
    write("deep.toml", "drop = " + "[" * 5000 + "]" * 5000)
    assert says(refusal("bag", CLEAN, *GRID, "--config", "deep.toml", status=2), "deep.toml", "deep")


def test_a_full_scratch_folder_is_named_with_its_remedy():
    with patch.object(tempfile, "NamedTemporaryFile", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        assert says(refusal("bag", *GRID, stdin=CLEAN.read_text("utf-8")), tempfile.gettempdir(), "TMPDIR")

"""Text in any documented encoding, cut anywhere, comes out as the same UTF-8."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLEAN, GRID, refusal, write

from pumacli.core.errors import PuadError
from pumacli.io.files.lines import line_blocks

WESTERN = ["°", "µ", "T °C", "m³/h", "€", "ÄÖÜ", "ÉTÉ À", "Füllhöhe", "±½", "“x”", "flow", "coding: cp1252"]
OTHERS = ["Δp", "Давление", "温度", "압력", "😊"]
UNICODE = [(name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")]
UNICODE += [("utf-8", ""), ("utf-16-le", "")]
PIECE_BYTES = st.integers(256, 700)


def decoded(content, size=2**21, encoding=None):
    pieces = (content[start : start + size] for start in range(0, len(content), size))
    return b"".join(line_blocks(pieces, encoding, "file")).decode()


def tables(words):
    def table(names, rows, delimiter, line_end, long):
        lines = [["time", "tag", "value"] if long else ["time", *names]]
        for row in range(rows):
            cells = [names[row % len(names)], "4"] if long else [f"{row / 7:.1f}"] * len(names)
            lines.append([f"2025-03-18 11:{row:02}", *cells])
        return "".join(delimiter.join(line) + line_end for line in lines)

    names = st.lists(st.sampled_from(words), min_size=1, max_size=4)
    line_ends = st.sampled_from(["\n", "\r\n", "\r"])
    return st.builds(
        table, names, st.sampled_from([0, 1, 2, 5, 60]), st.sampled_from(",;\t|"), line_ends, st.booleans()
    )


@settings(max_examples=500)
@given(tables(WESTERN + OTHERS), st.sampled_from(UNICODE), PIECE_BYTES)
def test_unicode_with_or_without_a_bom(text, form, size):
    encoding, bom = form
    assert decoded((bom + text).encode(encoding), size) == text


@settings(max_examples=300)
@given(tables(WESTERN), PIECE_BYTES, st.integers(0, 600))
def test_cp1252_also_when_padded_with_zeros(text, size, zeros):
    text += "\0" * zeros
    assert decoded(text.encode("cp1252"), size).rstrip("\0") == text.rstrip("\0")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_first_symbol_comes_megabytes_in(encoding):
    text = "2025-03-18 11:30,flow,4\n" * 200_000 + "2025-03-18 11:31,€ per m³,4\n"
    assert decoded(text.encode(encoding)).endswith("4\n2025-03-18 11:31,€ per m³,4\n")


def test_file_that_ends_in_mid_character_keeps_its_header():
    assert decoded("time,°C\n1,2\n3,µ".encode()[:-1]).startswith("time,°C\n1,2\n")


def test_byte_that_cp1252_lacks_does_not_stop_the_reading():
    assert decoded(b"time,\xb0C\x81\n1,2\n") == "time,°C\x81\n1,2\n"


def test_bom_in_mid_file_goes():
    assert decoded("\ufeffa,b\n1,2\n\ufeffa,b\n".encode()) == "a,b\n1,2\na,b\n"


@pytest.mark.parametrize(
    ("text", "written", "named"),
    [
        ("time,温度\n", "shift_jis", "shift_jis"),
        ("time,Â°\n", "cp1252", "cp1252"),  # also valid as UTF-8
        ("ÿþ,a\n", "cp1252", "cp1252"),  # begins like a BOM
        ("time,°C\n", "utf-16-be", "UTF-16BE"),
        ("time,°C\n", "utf-16-le", "UTF-16"),
    ],
)
def test_named_encoding_wins(text, written, named):
    assert decoded(text.encode(written), encoding=named) == text


def test_wrong_or_unknown_encoding_is_refused():
    write("wide.csv", CLEAN.read_text("utf-8"), "utf-16")
    assert "is not valid utf-8" in refusal("bag", "wide.csv", *GRID, "--encoding", "utf-8")
    assert "is unknown" in refusal("bag", "wide.csv", *GRID, "--encoding", "utf-61", status=2)


@pytest.mark.parametrize("rows_between", [1, 999])
def test_a_file_that_changes_its_encoding_is_refused(rows_between):
    with pytest.raises(PuadError, match="--encoding"):
        decoded("time,°C\n".encode() + b"1,2\n" * rows_between + "3,µ\n".encode("cp1252"), size=600)


def test_ascii_never_loads_the_detector():
    script = (
        "import sys; from pumacli.io.files.lines import line_blocks;"
        "list(line_blocks([b'1,2\\n' * 999] * 3, None, '')); print('charset_normalizer' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_nuls_that_pad_a_text_tear_no_line():
    assert decoded("1,pump\0\0,heiß\0\n".encode() * 50, 4096) == "1,pump,heiß\n" * 50

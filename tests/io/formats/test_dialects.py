"""However a table is written, and however it is cut into blocks, the bag table is the same."""

import gzip
import io
import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLEAN, GRID, bagged, puad, pump_readings, refusal, write

TIME_STYLES = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"]
TIME_STYLES += ["%d-%b-%y %H:%M:%S", "%b %d, %Y %H:%M:%S", "%Y%m%d%H%M%S", "%d/%m/%Y|%H:%M:%S"]


def assert_same(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_like=True, check_dtype=False, rtol=1e-9, atol=1e-9)


def zipped(content, name="export.csv"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zip": zipped,
    "zstd": lambda text: pa.compress(text, "zstd", asbytes=True),
}


@settings(max_examples=20)
@given(
    seed=st.integers(0, 1000),
    rows=st.integers(12, 80),
    delimiter=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    grouped=st.booleans(),
    time_style=st.sampled_from(TIME_STYLES),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([0, 1]),
    dressing=st.sets(st.sampled_from(["title", "comment", "footer", "blank"])),
    order=st.sampled_from(["forward", "newest first", "shuffled", "repeated"]),
    long=st.booleans(),
    missing=st.sampled_from(["", "Bad Input", "NaN", "#N/A"]),
    packer=st.sampled_from(sorted(PACKERS)),
    block=st.integers(40, 3000),
)
def test_any_dialect_in_any_blocks(
    seed,
    rows,
    delimiter,
    comma,
    grouped,
    time_style,
    encoding,
    line_end,
    quoting,
    dressing,
    order,
    long,
    missing,
    packer,
    block,
):
    rng = np.random.default_rng(seed)
    frame = pump_readings(rows, step="40s", seed=seed).rename(columns={"temperature": "Temp °C"})
    frame.loc[rng.random(rows) < 0.1, "pressure"] = np.nan
    expected = bagged(write("reference.csv", frame))

    def spelled(value):
        text = missing if np.isnan(value) else f"{value:,}" if grouped else str(value)
        return text.translate(str.maketrans(",.", ".,")) if comma else text

    frame = frame.set_index("timestamp").map(spelled).reset_index()
    if long:
        frame = frame.melt("timestamp", var_name="tag")
    positions = np.arange(len(frame))
    orders = {
        "newest first": positions[::-1],
        "shuffled": rng.permutation(positions),
        "repeated": np.r_[positions, positions[5:]],
    }
    frame = frame.iloc[orders.get(order, positions)]
    stamps = frame.pop("timestamp").dt.strftime(time_style).str.split("|", expand=True)
    frame = pd.concat([stamps.set_axis(["Date", "Time"][-stamps.shape[1] :], axis=1), frame], axis=1)
    lines = frame.to_csv(index=False, sep=delimiter, quoting=quoting).splitlines()
    lines = lines[:4] + [""] * ("blank" in dressing) + lines[4:] + ["End of report"] * ("footer" in dressing)
    lines = (
        ["Pump station export", ""] * ("title" in dressing) + ["# made by a logger"] * ("comment" in dressing) + lines
    )
    write("export", PACKERS[packer]((line_end.join(lines) + line_end).encode(encoding)))
    with patch("pumacli.io.formats.tables.BLOCK_BYTES", block), patch("pumacli.io.readings.runs.SLICE_BYTES", block):
        assert_same(bagged("export"), expected)


def test_parquet_xlsx_and_stdin_match_csv():
    frame, expected = pd.read_csv(CLEAN, parse_dates=["timestamp"]), bagged(CLEAN)
    frame.set_index("timestamp").to_parquet("readings.parquet")
    with pd.ExcelWriter("readings.xlsx") as book:
        pd.DataFrame({"About": ["Exported for the audit"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2)
    assert_same(bagged("readings.parquet"), expected)
    assert_same(bagged("readings.xlsx"), expected)
    assert_same(puad("bag", *GRID, stdin=frame.to_parquet()).frame.drop(columns="recipe"), expected)


def test_folder_of_overlapping_files_whose_columns_differ():
    frame = pump_readings(60)
    write("days/1.csv", frame[:33].drop(columns="flow"))
    write("days/2.csv", frame[30:].rename(columns={"pressure": " PRESSURE"}))
    write("days/.hidden.csv", "nonsense")
    frame.loc[:29, "flow"] = np.nan
    assert_same(bagged("days"), bagged(write("whole.csv", frame)))


@pytest.mark.parametrize("cut", [1, 3, 7, 15, 25])
def test_cut_last_line_is_left_out(cut):
    whole = CLEAN.read_bytes().rstrip()
    run = puad("bag", write("cut.csv", whole[:-cut]), *GRID)
    assert run.frame["readings"].sum() == 59 and "unfinished" in run.err
    assert bagged(write("whole.csv", whole))["readings"].sum() == 60


def test_roles_of_columns():
    frame = pump_readings(20).assign(running=["on", "off"] * 10, flow_quality=["Good"] * 19 + ["Bad"], truth=1)
    frame = frame.assign(remark=[f"note {chr(97 + i)}" for i in range(20)], air_quality=np.linspace(0, 1, 20))
    table = bagged(write("roles.csv", frame.to_csv()))
    sensors = {name[:-6] for name in table if name.endswith("__mean")}
    assert sensors == {"pressure", "temperature", "flow", "running", "air_quality"}
    assert table["running__mean"][0] == 0.6
    assert table["flow__mean"][3] == pytest.approx(frame["flow"][15:19].mean())


def test_unknown_quality_codes_need_their_meaning():
    frame = pump_readings(10).assign(quality=[0] * 9 + [3])
    assert "--good" in refusal("bag", write("q.csv", frame), *GRID)
    assert list(bagged("q.csv", "--good", "0")["readings"]) == [5, 4]


def test_word_or_decimals_after_a_long_plain_start():
    rows = [f"{time};{i % 7}" for i, time in enumerate(pump_readings(20_000)["timestamp"])]
    rows[-2:] = [rows[-2][:20] + "Comm Fail", rows[-1][:20] + "7,5"]
    with patch("pumacli.io.formats.tables.BLOCK_BYTES", 2**16):
        table = bagged(write("late.csv", "time;level\n" + "\n".join(rows) + "\n"))
    assert table.iloc[-1][["readings", "level__max"]].tolist() == [4, 7.5]


def test_columns_and_drop():
    assert [name for name in bagged(CLEAN, "--columns", "FLOW,pres*") if name.endswith("__mean")] == [
        "pressure__mean",
        "flow__mean",
    ]
    assert "flow__mean" not in bagged(CLEAN, "--drop", "flow")
    assert 'Closest match: "flow"' in refusal("bag", CLEAN, *GRID, "--columns", "flwo")


T = "2025-03-18 11:3"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("time,a\n", "no rows"),
        ("a,b\n1,2\n3,4\n", "--time"),
        (f"time,a\n{T}0,x\n{T}1,y\n", "no numeric column"),
        (f'time,a\n{T}0,"1,234"\n{T}1,"2,345"\n', "--decimal"),
        (f"time,a\n{T}0,900 W\n{T}1,950 W\n{T}2,1.1 kW\n", "one unit"),
        (f"time,a\n{T}0,1\n{T}1,2,3\n{T}2,4\n{T}3,4\n", "line 3"),
        (f"time,a,b\n{T}0,1,2\ntime,b,a\n{T}1,2,1\n", "second header"),
        (f"time,line,a,b\n{T}0,x,1,2\n{T}0,y,3,4\n{T}1,x,1,2\n{T}1,y,3,4\n", '--entity "line"'),
        (f"time,a\n{T}0,1\n9999-12-31 00:00,2\n", "outside the years"),
        (f"time,a\n{T}0,1\n2025-02-30 00:00,2\n", "line 3"),
        ("<html><body>Please log in</body></html>", "not a table"),
        (b"PAR1 and then nothing", "damaged"),
        (gzip.compress(CLEAN.read_bytes())[:300], "cut short"),
        (b"\xd0\xcf\x11\xe0 old", "Excel"),
    ],
)
def test_bad_input_is_refused_and_touches_nothing(content, words, tmp_path):
    write("bags.csv", "earlier result")
    assert words in refusal("bag", write("bad.csv", content), *GRID, "-o", "bags.csv")
    assert (tmp_path / "bags.csv").read_text("utf-8") == "earlier result"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "bags.csv"]


@pytest.mark.parametrize(
    ("limit", "value", "content", "words"),
    [
        ("LINE_BYTES", 1000, b"x" * 5000, "a line of over"),
        ("COLUMNS", 3, CLEAN.read_bytes(), "columns, which is the limit"),
        ("UNPACKED_FREELY", 1000, gzip.compress(b"\0" * 10**7), "unpacks to"),
        ("UNPACKED_FREELY", 1000, zipped(b"\n" * 10**7), "unpacks to"),
        ("WINDOWS", 5, CLEAN.read_bytes(), "longer --window"),
    ],
    ids=range(5),
)
def test_limits(limit, value, content, words):
    with patch(f"pumacli.io.limits.{limit}", value):
        assert words in refusal("bag", write("big", content), *GRID)


@pytest.mark.parametrize("filler", [b"\n", b",,,\r\n"])
def test_a_small_file_that_unpacks_past_the_limit_is_refused_unparsed(filler):
    write("r.csv.gz", gzip.compress(CLEAN.read_bytes() + filler * (10**7 // len(filler))))
    with patch("pumacli.io.limits.UNPACKED_FREELY", 2**23), patch("pumacli.io.formats.csv.sniff") as sniff:
        assert "unpacks to" in refusal("bag", "r.csv.gz", *GRID)
    assert not sniff.called


@pytest.mark.parametrize("name", ["out.db", "out.SQLite", "out.h5", "out.pkl", "out.csv.xz", "out.xlsx"])
def test_an_output_s_name_cannot_promise_another_format(name):
    assert "does not write" in refusal("bag", CLEAN, *GRID, "-o", name, status=2)
    for words in (["-o", name, "--format", "csv"], ["-o", name + ".2025-03"]):
        puad("bag", CLEAN, *GRID, *words)
        assert len(pd.read_csv(words[1], compression=None)) == 12

import bz2
import gzip
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import on_ranks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import mpiclust
from mpiclust.data.formats.cursor import worked_ahead
from mpiclust.data.formats.text import file as text_file
from mpiclust.data.formats.text import lines
from mpiclust.data.formats.text.cells import records_in
from mpiclust.data.inputs.pipe import TextParser
from mpiclust.params.files import ReadParams

CLEAN = "name,x,y\nann,1.5,2000.25\nbob,-3,4.5\ncid,0.125,7\n"
VALUES = [[1.5, 2000.25], [-3, 4.5], [0.125, 7]]
BARE = "1.5,2000.25\n-3,4.5\n0.125,7\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def saved(text, name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "no header": BARE,
    "byte-order mark": "\ufeff" + BARE,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  1.5   2000.25 \n -3\t4.5\n0.125  7\n",
    "savetxt": "# x y\n" + BARE.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "space before a quote": 'x, name, y\n1.5, "a, b", 2000.25\n-3, c, 4.5\n0.125, d, 7\n',
    "decimal commas": GERMAN,
    "decimal commas, no header": BARE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,y\n"1,5","2000,25"\n-3,"4,5"\n"0,125",7\n',
    "title": "Survey, spring\n\n" + CLEAN,
    "title from a spreadsheet": "Survey 2024,,\n,,\n" + CLEAN,
    "title without header": "Survey\n\n" + BARE,
    "padded title without header": "Survey,\n,\n" + BARE,
    "comments": "# rows: 3\n# made, 2024\n" + CLEAN,
    "group names": "Who,Values,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "x,y\n" + BARE.replace("\n", ",\n"),
    "empty rows at the end": CLEAN + ",,\n,,\n",
    "line break in a text": CLEAN.replace("bob", '"b,1,2\n""ob"""'),
    "inch marks": CLEAN.replace("ann", '5" pipe').replace("cid", '7" pipe'),
    "rows that begin with #": "#f00,1.5,2000.25\n#0f0,-3,4.5\n#00f,0.125,7\n",
    "pandas index": ",x,y\n0,1.5,2000.25\n1,-3,4.5\n2,0.125,7\n",
    "pandas without names": ",0,1\n0,1.5,2000.25\n1,-3,4.5\n2,0.125,7\n",
    "dates": "d,t,x,y\n16.12.2006,17:24,1.5,2000.25\n1/2/07,0:01,-3,4.5\n2007-01-03,1:00,.125,7\n",
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "latin-1 text": CLEAN.replace("ann", "Zoë").encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_text_as_people_save_it(text, read):
    assert_array_equal(read(saved(text)), VALUES)


@pytest.mark.parametrize(
    ("text", "place", "flag", "mend"),
    [
        (CLEAN.replace("2000.25", '"2,000.25"'), "line 2", "--thousands ,", {"thousands": ","}),
        (GERMAN.replace("2000", "2.000"), "line 2", "--thousands .", {"thousands": "."}),
        (GERMAN.replace("2000", "2\xa0000"), "line 2", "--thousands space", {"thousands": "space"}),
        (CLEAN + "Total,-1.375,2011.75\n", "line 5", "--skip-footer 1", {"skip_footer": 1}),
        (CLEAN + "\nSource: us\n(3 rows)\n", "line 6", "--skip-footer", {"skip_footer": 2}),
        (CLEAN.replace("y\n", "y\n,m,kg\n"), "line 2", "--skip 1", {"skip": 1}),
        ("Rows,3\n" + CLEAN, "line 1", "--skip 1", {"skip": 1}),
        ("Survey\n" + BARE, "line 1", "--skip 1", {"skip": 1}),
        ("x,2020\n" + BARE, "line 1", "--header yes", {"header": True}),
        ("0,1\n" + BARE, "line 1", "--header yes", {"header": "yes"}),
        (CLEAN.replace("bob", "7"), "line 2", "--columns", {"columns": "x,y"}),
        (CLEAN.encode("utf-16"), "UTF-16", "--encoding utf-16", {"encoding": "utf-16"}),
    ],
)
def test_a_refusal_names_the_line_and_a_flag_that_mends_it(text, place, flag, mend, read, refusal):
    message = refusal(saved(text))
    assert place in message and flag in message
    assert_array_equal(read("t.csv", **mend), VALUES)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace(",4.5", ""), "line 3 has 2 field(s)"),
        (BARE.replace(",2000.25", ""), "line 1 has 1 field(s)"),
        (CLEAN.replace("1.5", "about 1.5"), "line 2, column x is 'about 1.5'"),
        (CLEAN.replace("1.5,2000.25", "a,b"), "line 2, column x is 'a'"),
        (CLEAN.replace("-3", "(3)"), "line 3, column x is '(3)'"),
        ("x,y\n$1,2\n$3,4\n", "line 2, column x is '$1'"),
        (CLEAN + CLEAN, "line 5, column x is 'x'"),
        (CLEAN.replace("ann", '"ann').replace("cid", '"cid"'), "quote on line 2"),
        (CLEAN.replace("cid", '"cid'), "quote on line 4"),
        ("a;b\n1,234;5\n", "--decimal , or --thousands ,"),
        ("a;b\n7;5\n1.234;5\n", "line 3 has 1.234"),
        ("x\n1,5\n2,5\n", "--decimal ,"),
        ("a,b\nc,d\n", "no column of numbers"),
        ("t,x\n9007199254740993,1\n", "line 2, column t is 9007199254740993"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated"),
        (b"PK\x03\x04", "zip archive or spreadsheet"),
        (bytes(100), "not HDF5, NumPy, Parquet or text"),
    ],
)
def test_what_would_be_misread_is_refused(text, words, refusal):
    assert words in refusal(saved(text))


def test_one_column_and_one_row(read):
    assert_array_equal(read(saved("x\n1,5\n2,5\n"), decimal=","), [[1.5], [2.5]])
    assert_array_equal(read(saved("value\n1.234\n5\n")), [[1.234], [5]])
    assert_array_equal(read(saved("3,4")), [[3, 4]])


def test_rows_without_values_are_not_lost(read):
    assert_array_equal(
        read(saved("?,NA\n1,2\n,\n3,4\n")), [[np.nan] * 2, [1, 2], [np.nan] * 2, [3, 4]]
    )


def test_a_column_that_fills_late_is_not_lost(read, refusal):
    text = "x,later\n" + "1,\n" * 20_000
    assert read(saved(text + "2,a remark\n")).shape == (20_001, 1)
    assert "line 20002, column later" in refusal(saved(text + "2,3\n"))


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("label", ["a", '"a ""b"", c"', '"a\r\n,b"'])
def test_many_pieces_on_many_ranks(name, label, read, monkeypatch):
    monkeypatch.setattr(text_file, "PIECE_BYTES", 997)
    monkeypatch.setattr(text_file, "_WORTH_KEEPING_BYTES", 0)
    values = np.random.default_rng(0).normal(size=(500, 2))
    text = "Title\r\n\r\nn,x,y\r\n" + "".join(f"{label},{x},{y}\r\n\r\n" for x, y in values)
    saved(gzip.compress(text.encode()) if name.endswith("gz") else text, name)
    assert_array_equal(read(name), values)
    line = 4 + 400 * (2 + label.count("\n"))
    assert mpiclust.open(name).locate(400, 1) == f"{name}: line {line} (row 400), column y"

    def own_part(comm):
        source = mpiclust.open([name, name])
        source.prepare(comm, 1)
        return source.read(*(source.n_rows * r // 3 for r in (comm.rank, comm.rank + 1)))

    assert_array_equal(np.concatenate(on_ranks(3, own_part)), np.tile(values, (2, 1)))


@given(
    st.lists(st.tuples(st.text('ab ,"\n\r', max_size=4), st.floats(-1e9, 1e9)), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_a_pipe_may_be_cut_anywhere(rows, line_end, size):
    quoted = (('"t' + text.replace('"', '""') + '"', value) for text, value in rows * 8)
    table = ["\ufeffname,x", *(f"{text},{value}" for text, value in quoted), "the end"]
    text, parser, found = (
        line_end.join(table).encode(),
        TextParser("-", ReadParams(skip_footer=1)),
        [],
    )
    for at in range(0, len(text) + size, size):
        if source := parser.parse(text[at : at + size], is_last=at >= len(text)):
            found += [*source.read(0, source.n_rows)[:, 0]]
    assert found == [value for _, value in rows * 8]


@given(st.text('a1 ,"\n\r', max_size=12), st.sampled_from(", "))
def test_lines_are_counted_as_a_csv_reader_counts_them(text, separator):
    assert lines.count_lines(text.encode() + b"a") == len((text + "a").splitlines()) - 1
    tidy = lines.tidied(text.encode(), separator)
    if lines.has_only_simple_quotes(tidy, separator):
        assert lines.count_filled_lines(tidy) == len([*records_in(text.encode(), separator, 1)])


def test_dropping_a_reader_waits_for_no_thread():
    release, finished = threading.Event(), []
    answers = worked_ahead(lambda at: at and finished.append(release.wait(5)), range(9), 1)
    next(answers)
    answers.close()
    assert not finished
    release.set()


def test_an_idle_pipe_gives_its_first_rows():
    parser = TextParser("-", ReadParams())
    assert parser.parse(b"x,y\n", is_idle=True) is None
    assert parser.parse(b"1,2\n") is None
    assert_array_equal(parser.parse(b"", is_idle=True).read(0, 1), [[1, 2]])


def test_the_higgs_recipe(read):
    values = np.random.default_rng(1).normal(size=(50, 29))
    np.savetxt("HIGGS.csv.gz", values, delimiter=",")
    assert_array_equal(read("HIGGS.csv.gz", columns="22:29"), values[:, 22:])


def test_the_household_power_recipe():
    saved(
        "Date;Time;Global_active_power;Voltage;Sub_metering_3\n"
        "16/12/2006;17:24:00;4.216;234.840;17.000\n"
        "21/12/2006;11:23:00;?;?;\n"
        "21/12/2006;11:25:00;0.246;241.740;0.000\n",
        "power.txt",
    )
    source = mpiclust.open("power.txt", missing="drop")
    assert_array_equal(source.read(0, 3)[[0, 2]], [[4.216, 234.84, 17], [0.246, 241.74, 0]])
    assert_array_equal(source.read_weights(0, 3), [1, 0, 1])

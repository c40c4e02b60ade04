import tracemalloc
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import write_hdf5
from numpy.testing import assert_array_equal

import mpiclust
from mpiclust.data.formats import parquet

ROWS = np.arange(60.0).reshape(20, 3) / 4
FRAME = pd.DataFrame(ROWS, columns=["x", "y", "w"])


def test_files_of_every_kind_make_one_table(read):
    write_hdf5("a.h5", points=ROWS[:3].astype("f2"))
    np.save("b.npy", np.asfortranarray(ROWS[3:8], ">f4"))
    FRAME[8:15].to_parquet("c.parquet", row_group_size=2)
    FRAME[15:][["w", "x", "y"]].to_csv("d.csv")
    Path("e.csv").write_text("x,y,w\n")
    Path("f.csv").touch()
    empty = [write_hdf5("g.h5", points=ROWS[:0]), write_hdf5("h.h5", points=[]), "e.csv", "f.csv"]
    paths = [*empty, "a.h5", "b.npy", *empty, "c.parquet", "d.csv", *empty]
    assert_array_equal(read(paths), ROWS)
    assert mpiclust.open(paths).locate(16, 0) == "d.csv: line 3 (row 1), column x"
    assert_array_equal(read(["c.parquet", "e.csv", "d.csv"], weights="w"), ROWS[8:, :2])
    assert_array_equal(
        mpiclust.open("c.parquet", "d.csv", weights="w").read_weights(1, 9), ROWS[9:17, 2]
    )


def test_an_empty_file_with_empty_weights():
    full, empty = (write_hdf5(f"{n}.h5", points=ROWS[:n], w=ROWS[:n, 0]) for n in (20, 0))
    assert_array_equal(mpiclust.open(empty, full, weights="w").read_weights(0, 20), ROWS[:, 0])


def test_files_that_do_not_match(refusal):
    np.save("two.npy", ROWS[:, :2])
    FRAME.to_csv("a.csv", index=False)
    FRAME.rename(columns={"y": "z"}).to_csv("b.csv", index=False)
    FRAME[["y", "x"]].to_csv("c.csv", index=False)
    assert "a.csv has 3 (x, y, w), but two.npy has 2" in refusal("a.csv", "two.npy")
    assert "b.csv has x, z, w" in refusal("a.csv", "b.csv")
    assert "c.csv has y, x" in refusal("a.csv", "c.csv", columns="0:2")


def test_choosing_columns(read, refusal):
    Path("t.csv").write_text("name,Size ,2019,a,a\nx,1,2,3,4\n")
    settings = {"header": "yes"}
    assert read("t.csv", columns="2019, size,3:", **settings).tolist() == [[2, 1, 3, 4]]
    assert read("t.csv", columns=[4, np.int64(1)], **settings).tolist() == [[4, 1]]
    assert read("t.csv", columns="1:3", weights="size", **settings).tolist() == [[1, 2]]
    for columns, words in {
        "b": "no column 'b'; its 5 columns are numbered 0 to 4: name, Size, 2019, a",
        "3:6": "a range stops before its second number",
        "a": "several columns named 'a'",
        "1:3,2": "column 2019 is chosen twice",
        "-1": "no column '-1'",
    }.items():
        assert words in refusal("t.csv", columns=columns, **settings)


def test_bad_paths_and_settings(refusal):
    np.save("t.npy", ROWS)
    Path("cut.h5").touch()
    assert "absent.h5: no such file" in refusal("t.npy", "absent.h5")
    assert "is a folder" in refusal(".")
    assert "cut.h5 cannot be read as HDF5" in refusal("t.npy", "cut.h5")
    assert "--dataset is for HDF5" in refusal("t.npy", dataset="x")
    assert "--skip is for CSV" in refusal("t.npy", skip=1)
    assert "'refuse' or 'drop', not 'skip'" in refusal("t.npy", missing="skip")


def test_npy(read, refusal):
    np.save("t.npy", ROWS.astype("f2"))
    assert read("t.npy").dtype == np.float16 and mpiclust.open("t.npy").raw_parts()
    Path("t.npy").write_bytes(Path("t.npy").read_bytes()[:-1])
    assert "truncated" in refusal("t.npy")
    np.save("t.npy", np.array([{"a": 1}]))
    assert "never loaded" in refusal("t.npy")
    np.save("t.npy", FRAME.to_records(index=False))
    assert_array_equal(read("t.npy", columns="w,x"), ROWS[:, [2, 0]])
    np.save("t.npy", ROWS[:0])
    assert mpiclust.open("t.npy").n_rows == 0


def test_parquet(read, refusal):
    columns = {
        "name": ["a", "b", "c"],
        "id": [2**62 + 1, 2, 3],
        "gap": pa.array([1, None, 3], pa.int8()),
        "flag": [True, False, True],
        "price": [Decimal("1.5")] * 3,
        "vector": pa.array([[1, 2], None, [5, 6]], pa.list_(pa.float32())),
        "ragged": [[1], [2], [3, 4]],
    }
    pq.write_table(pa.table(columns), "t.parquet", row_group_size=2)
    assert read("t.parquet", columns="id")[0, 0] == 2**62 + 1
    expected = [[1, 1, 1.5, 1, 2], [np.nan, 0, 1.5, np.nan, np.nan], [3, 1, 1.5, 5, 6]]
    assert_array_equal(read("t.parquet", columns="2:7"), expected)
    assert read("t.parquet", columns="vector").dtype == np.float32
    assert "row 2, column ragged has 2 values" in refusal("t.parquet", columns="ragged")
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes()[:-9])
    assert "truncated" in refusal("t.parquet")
    FRAME.iloc[[5, 1, 2]].to_parquet("t.parquet")
    assert_array_equal(read("t.parquet"), ROWS[[5, 1, 2]])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_wide_parquet_in_many_batches(dtype, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_VALUES", 1)
    monkeypatch.setattr(parquet, "_COLUMN_VALUES", 6)
    values = np.arange(500, dtype=dtype).reshape(50, 10)
    gaps = values == 234
    columns = {f"c{at}": pa.array(values[:, at], mask=gaps[:, at]) for at in range(10)}
    pq.write_table(pa.table(columns), "t.parquet", row_group_size=20)
    source = mpiclust.open("t.parquet", columns="5:,1:5", weights="c1")
    for start, stop in [(0, 50), (9, 41), (3, 4)]:
        expected = np.where(gaps, np.nan, values)[start:stop]
        assert_array_equal(source.read(start, stop), expected[:, [5, 6, 7, 8, 9, 1, 2, 3, 4]])
        assert_array_equal(source.read_weights(start, stop), expected[:, 1])


@pytest.mark.parametrize("settings", [{}, {"columns": "1:"}, {"missing": "drop"}])
def test_reading_makes_no_second_copy(settings):
    write_hdf5("t.h5", points=np.ones((100_000, 100), np.float32))
    source = mpiclust.open("t.h5", **settings)
    tracemalloc.start()
    rows = source.read(0, source.n_rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * rows.nbytes


def test_parquet_integers_beside_gaps_are_not_rounded(tmp_path):
    pq.write_table(pa.table({"x": [1, None, 2**53 + 1]}), tmp_path / "gaps.parquet")
    with pytest.raises(mpiclust.InputError, match="9007199254740993 would be rounded"):
        mpiclust.open(tmp_path / "gaps.parquet", missing="drop").read(0, 3)
    rows = mpiclust.open(tmp_path / "gaps.parquet", missing="drop", dtype="float64").read(0, 3)
    assert rows[2, 0] == 2**53

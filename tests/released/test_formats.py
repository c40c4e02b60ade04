"""Files that a release wrote open whole and can be used. Never write an archive anew; add one.

Each holds files made from `ROWS`: `results` and `streams` (saved after `partial_fit`) of the first
120, `checkpoints` of all, stopped half way, with `runs.json`, and `sketches` of `TABLE`.
"""

import json
import logging
import tarfile
from pathlib import Path

import numpy as np
import pytest
from harness import read_hdf5, write_hdf5

import mpiclust
from mpiclust.comm.journal import Journal

IDS = np.arange(4000)[:, None]
ROWS = (IDS**2 * [37, 101] % [211, 199] + IDS % 3 * [300, 0]).astype(float)
TABLE = ROWS[:60].reshape(20, 6) % 7


def stored(folder):
    """A case for each file of that folder, in each archive."""
    cases = []
    for path in sorted(Path(__file__).parent.glob("format-*.tar.xz")):
        with tarfile.open(path) as archive:
            names = [name for name in archive.getnames() if Path(name).match(f"{folder}/*.h5")]
        cases += [pytest.param((path, name), id=f"{path.name}/{name}") for name in names]
    assert cases
    return pytest.mark.parametrize("path", cases, indirect=True)


@pytest.fixture
def path(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(request.param[0]) as archive:
        archive.extractall(filter="data")
    return Path(request.param[1])


@stored("results")
def test_a_result_labels_its_rows_as_it_did(path, cli):
    then, model = read_hdf5(path), mpiclust.load(path)
    np.testing.assert_array_equal(model.predict(ROWS[:120]), then["labels"])
    assert -model.score(ROWS[:120]) == pytest.approx(then["objective"], rel=1e-12)

    rows = write_hdf5("rows.h5", points=ROWS[:120])
    assert cli("assign", path, rows, "-o", "assigned.h5").returncode == 0
    np.testing.assert_array_equal(read_hdf5("assigned.h5")["labels"], then["labels"])

    model.save("again.h5")
    again = read_hdf5("again.h5")
    for name in then.keys() - {"format_version", "mpiclust_version", "summary"}:
        np.testing.assert_array_equal(again[name], then[name], name)
    assert json.loads(again["summary"]).items() >= json.loads(then["summary"]).items()


@stored("streams")
def test_a_stream_goes_on_as_if_it_had_not_stopped(path):
    model = mpiclust.load(path)
    np.testing.assert_array_equal(model.cluster_centers_, read_hdf5(path)["centers"])
    unbroken = type(model)(**model.get_params()).partial_fit(ROWS[:240])
    model.partial_fit(ROWS[120:240])
    assert model.summary_["n"] == 240
    assert model.score(ROWS[:240]) == pytest.approx(unbroken.score(ROWS[:240]), rel=0.05)


@stored("checkpoints")
def test_a_checkpoint_resumes(path, monkeypatch, caplog):
    run = json.loads(path.with_name("runs.json").read_text())[path.name]
    begin, resumed = Journal.begin, []

    def begin_and_note(journal, name):
        place, entry = begin(journal, name)
        resumed.append(entry.state is not None)
        return place, entry

    monkeypatch.setattr(Journal, "begin", begin_and_note)
    with caplog.at_level(logging.INFO, "mpiclust"):
        model = getattr(mpiclust, run["estimator"])(checkpoint=path, **run["settings"]).fit(ROWS)
    assert "resuming" in caplog.text and any(resumed)
    # A later release may finish the search in another way.
    assert model.objective_ == pytest.approx(run["objective"], rel=0.03)


@stored("sketches")
def test_sketches_compare_with_new_ones(path, cli):
    sketcher, sketches = mpiclust.sketches.load(path)
    new = sketcher.transform(TABLE)
    np.testing.assert_array_equal(sketches, new)
    np.testing.assert_array_equal(sketcher.estimate(sketches, new), sketcher.estimate(new, new))
    if path.stem in ("minhash", "simhash"):
        mpiclust.sketches.save("new.h5", sketcher, new)
        assert cli("neighbors", path, "new.h5", "-k", 1, "-o", "found.h5").returncode == 0
        assert (read_hdf5("found.h5")["similarities"] == 1).all()

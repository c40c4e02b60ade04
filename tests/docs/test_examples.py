"""The manual's `sh` and `python` examples run, page by page, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import read_hdf5, write_hdf5

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LAUNCHER = re.compile(r"^(mpiexec -n \d+ mpiclust|sbatch slurm/\S+|mpiclust) ")


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The inputs that the examples name."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    write_hdf5("points.h5", points=rng.normal(size=(2000, 3)).astype("f4"))
    write_hdf5("vectors.h5", points=rng.normal(size=(4200, 4)).astype("f4"))
    write_hdf5("wide.h5", points=rng.normal(size=(300, 100)).astype("f4"))
    texts = [" ".join(map(str, rng.integers(99, size=20))) for _ in range(200)]
    pd.DataFrame({"text": texts}).to_json("corpus.jsonl", orient="records", lines=True)
    for shard in range(3):
        np.save(f"shard-{shard}.npy", rng.normal(size=(4000, 6)).astype("f2"))
    places = {"latitude": rng.uniform(35, 60, 400), "longitude": rng.uniform(-10, 30, 400)}
    towns = {"name": "Aix", **places, "population": rng.integers(500, 10**6, 400)}
    pd.DataFrame(towns).to_csv("towns.csv", index=False)
    events = pd.DataFrame(rng.normal(size=(2000, 2)) * [1, 1000], columns=["seconds", "bytes"])
    events.loc[1007, "seconds"] = 50
    events[:1000].to_csv("monday.csv", index=False)
    events[1000:].to_csv("tuesday.csv", index=False)


def run_examples(page, cli):
    """Launchers are left off, since other tests cover them."""
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(LAUNCHER.sub("", line), comments=True)
                expanded = [sorted(Path().glob(word)) if "*" in word else [word] for word in words]
                finished = cli(*(word for group in expanded for word in group))
                assert finished.returncode == 0, (line, finished.stderr)
        elif "mpi4py" in code:
            subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
        else:
            exec(code, names)
    return names


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text()) and page.stem != "recipes"],
    ids=lambda page: page.name,
)
def test_examples_run(page, files, cli):
    run_examples(page, cli)


def test_recipes_do_what_they_say(files, cli):
    names = run_examples(ROOT / "docs/recipes.md", cli)
    assert len({*names["new_rows"], *read_hdf5("round1.h5")["center_rows"]}) == 11_000
    shard, row = names["shards"][names["shard_of"][-1]], names["row_in_shard"][-1]
    assert (np.load(shard)[row] == read_hdf5("round2.h5")["centers"][-1]).all()
    assert names["depots"]["latitude"].to_numpy() == pytest.approx(
        pd.read_csv("depots.csv")["latitude"].to_numpy()
    )
    people = pd.read_csv("towns.csv")["population"]
    assert 0.99 <= people[read_hdf5("depots.h5")["labels"] >= 0].sum() / people.sum() < 1
    assert names["anomalies"][0] == 7
    assert names["index"].nlist == 4096


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MPIEXEC, summary_of, write_hdf5
from scipy.stats import sem, t

from mpiclust.experiments.records import Folder
from mpiclust.experiments.series import Estimate

CONFIGS = Path(__file__).parents[2] / "configs"
STUDY = """\
[data.mine]
inputs = "points.h5"

[[study]]
name = "trial"
settings = { command = "kcenter", data = "mine", method = "gonzalez", k = 3, ranks = 1 }
"""
FIGURE = '[[study.figure]]\nname = "f"\ntitle = "t"\n'


def experiment(cli, text, *flags, folder="out"):
    Path("study.toml").write_text(text)
    return cli("experiment", "study.toml", "-o", folder, *flags)


def lines():
    files = Path("out/records").glob("*.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def test_simulated_ranks_have_the_answer_and_bytes_of_real_ones(points, cli):
    grid = "grid = [{ ranks = 3, simulate = [false, true], memory = '1G' }]"
    finished = experiment(cli, STUDY + grid, "--ranks", 3, "--launcher", shlex.join(MPIEXEC))
    assert finished.returncode == 0, finished.stderr
    real, simulated = (
        r["summary"] for r in sorted(lines(), key=lambda r: bool(r["run"]["network"]))
    )
    alone = summary_of(cli("kcenter", "points.h5", "-k", 3, "--method", "gonzalez", "--json"))
    assert real["objective"] == simulated["objective"] == alone["objective"]
    assert real["ranks"] == simulated["ranks"] == 3
    assert simulated["bytes_sent"] == pytest.approx(real["bytes_sent"], rel=0.02)
    assert real["peak_memory"] > 0


def test_a_rerun_does_only_what_failed_or_is_new(points, cli):
    finished = experiment(cli, STUDY + "grid = [{ k = [2, 501, 4] }]")
    assert (finished.returncode, "1 of 3 runs failed" in finished.stderr) == (1, True)
    assert [record["error"] is None for record in lines()] == [True, False, True]
    assert "k=501" in lines()[1]["error"]
    with Path("out/records/trial.1-ranks.jsonl").open("a") as file:
        file.write('{"key": "torn')
    assert "2 of 4 runs to do" in experiment(cli, STUDY + "grid = [{ k = [2, 501, 4, 5] }]").stderr
    assert len(Folder("out").done()) == 3
    assert "0 of 1" in experiment(cli, STUDY + "grid = [{ k = 2 }]").stderr
    write_hdf5("points.h5", points=points[:100])
    assert "1 of 1" in experiment(cli, STUDY + "grid = [{ k = 2 }]", "--dry-run").stderr


def test_a_crash_loses_one_run(points, cli):
    Path("crash-once").write_text(
        '[ -e crashed ] || { touch crashed; exit 9; }; shift 2; exec "$@"'
    )
    assert experiment(cli, STUDY + "seeds = 3", "--launcher", "sh crash-once").returncode == 1
    errors = [record["error"] for record in lines()]
    assert errors == ["its processes ended with status 9", None, None]


def test_a_run_ends_at_its_time_limit(points, cli):
    assert experiment(cli, STUDY + "timeout = 0.001\nseeds = 2").returncode == 1
    assert [record["error"] for record in lines()] == ["took over 0.001 s"] * 2


def test_no_more_ranks_than_cores_are_started(points, cli):
    finished = experiment(cli, STUDY + "grid = [{ ranks = 4096 }]")
    assert "0 of 1 runs to do, 1 need more cores" in finished.stderr


def test_a_batch_script_keeps_names_as_text(points, cli):
    folder = "a $(touch b) 'c\"\n#SBATCH d"
    Path("launch").write_text('shift 2; exec "$@"')
    flags = "--slurm", "--ranks", 1, "--dry-run", "--launcher", "sh launch"
    assert experiment(cli, STUDY, *flags, folder=folder).returncode == 0
    assert not Folder(folder).records()
    subprocess.run(["bash", Path(folder, "jobs/trial.1-ranks.sbatch")], check=True)
    assert len(Folder(folder).done()) == 1
    assert not Path("b").exists()


def test_the_page_keeps_text_as_text(points, cli):
    text = r"<script>alert(1)</script> $\oops$"
    study = STUDY.replace("data.mine", f"data.'{text}'").replace('"mine"', f"'{text}'")
    figure = f"[[study.figure]]\nname = 'f'\ntitle = '\"{text}'\nnote = '{text}'\nx = 'k'\n"
    experiment(cli, study + "grid = [{ k = [2, 3, 501] }]\n" + figure)
    assert cli("report", "out", "--format", "svg").returncode == 0
    page = Path("out/report.html").read_text()
    assert "<script" not in page + Path("out/figures/f.svg").read_text()
    assert "&lt;script&gt;" in page
    assert "k=501 is more than the rows" in page


def test_intervals_are_students():
    values = [1.0, 1.2, 1.7, 0.9]
    mean, margin, _ = Estimate.of(values)
    assert (mean - margin, mean + margin) == pytest.approx(t.interval(0.95, 3, 1.2, sem(values)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no [[study]]"),
        (STUDY + "seeds =\n", "line 7"),
        (STUDY + "seed = 3", "unknown field `seed`"),
        (STUDY + "grid = [{ partitons = 3 }]", "--partitons"),
        (STUDY + "grid = [{ method = 'gonzales' }]", "'gonzales'"),
        (STUDY + "grid = [{ command = 'info' }]", "'info'"),
        (STUDY + "grid = [{ data = 'yours' }]", "'yours'"),
        (STUDY + "grid = [{ k = [] }]", "k is an empty list"),
        (STUDY + "grid = [{ k = { other = 3 } }]", "'mine'"),
        (STUDY + "grid = [{ inflate = 0 }]", "inflate"),
        (STUDY + "grid = [{ output = 'a.h5' }]", "output does not apply"),
        (STUDY + "seeds = 1_000_000", "limit of 100,000"),
        (STUDY.replace("trial", "../trial"), "'../trial'"),
        (STUDY.replace("points.h5", "gone.h5"), "gone.h5"),
        (STUDY + FIGURE + "x = 'mu'", "'mu'"),
        (STUDY + "grid = [{ k = [2, 3] }]\n" + FIGURE + "x = 'ranks'", "different k"),
        (STUDY + "[override]\npartitons = 3", "[override] has partitons"),
        ("include = ['gone.toml']", "gone.toml"),
    ],
)
def test_a_bad_config_gets_one_message_before_any_run(points, cli, text, words):
    finished = experiment(cli, text)
    (message,) = finished.stderr.splitlines()
    assert (finished.returncode, words in message) == (2, True), message
    assert not Path("out").exists()


def test_the_smoke_config_gives_every_figure(points, cli):
    finished = cli("experiment", CONFIGS / "smoke.toml", "-o", "out", "--ranks", 1)
    assert finished.returncode == 0, finished.stderr
    assert cli("report", "out").returncode == 0
    wanted = sum(path.read_text().count("[[study.figure]]") for path in CONFIGS.glob("*/*.toml"))
    page = Path("out/report.html").read_text()
    assert len(list(Path("out/figures").glob("*.png"))) == wanted == 13
    assert re.findall(r'src="(.{10})', page) == ["data:image"] * wanted
    for words in ("synthetic stand-in", "What limits each method", "against real ranks"):
        assert words in page


def test_the_papers_submission_asks_for_up_to_sixteen_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = CONFIGS.parent / "slurm" / "paper.sh"
    subprocess.run([script, tmp_path, "--dry-run", "--only", "5-processors"], check=True)
    scripts = "".join(path.read_text() for path in tmp_path.glob("jobs/*.sbatch"))
    assert set(re.findall(r"--ntasks=(\d+)", scripts)) == {"1", "2", "4", "8", "16"}

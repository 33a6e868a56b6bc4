import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from helpers import needs_baselines
from PIL import Image
from scipy import stats

import synenv
from synenv.bench.reproduce import Request, gradients, hardware
from synenv.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_list_names_every_environment_and_agent(run):
    assert {*synenv.envs.IDS, "A2", "Ar-p", "DQN"} <= set(run("list").split())


@pytest.mark.parametrize("agent", ["B1", needs_baselines("PPO")])
def test_evaluate_gives_the_score_that_train_printed(run, agent):
    expected = synenv.train("Parity-v0", agent, 1, 1024, 1, {"bits": 5}, hidden=(4, 4)).scores[0]
    options = "--steps 1024 --env-arg bits=5 --set hidden=4,4 --save p.zip"
    assert f" {100 * expected:.1f} " in run(f"train Parity-v0 {agent} {options}")
    assert f"{100 * expected:.1f}% over the 32 patterns" in run("evaluate p.zip")


def percent(scores):
    return f"{100 * scores.mean():.1f} ± {100 * scores.std(ddof=1):.1f}"


def table1_row():
    scores = synenv.train("Monk1-v0", "A2", 2, 1000).scores
    ours = 100 * scores.mean(), 100 * scores.std(ddof=1), 2
    differs = stats.ttest_ind_from_stats(*ours, 96.3, 4, 20, equal_var=False).pvalue < 0.05
    return ["A2", percent(scores) + "*" * int(differs), "96.3 ± 4.0"]


def parity_row():
    solved = (synenv.train("Parity-v0", "Eq33", 2, 1000).scores == 1).sum()
    return ["Eq. 33", f"{solved} of 2", "0", "-"]


def coincidence_row():
    scores = synenv.train("Coincidence-v0", "wang-cai", 2, 1000, sampling="one").scores
    return ["one at a time", "1,000", "0 of 2", "0", f"{scores.mean():.3f}"]


def arm_row():
    scores = synenv.train("MechanicalArm-v0", "spike-trace", 2, 1000, 1, {"direct": False}).scores
    spread = f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}"
    return ["no direct synapses", "2", spread, f"{scores.max():.1f}"]


def scaling_row():
    curves = synenv.train("Parity-v0", "A+", 2, 1000, 1, {"bits": 2}).curves
    first = [curve["steps"][curve["score"] == 1][0] for curve in curves]
    return ["A+", f"{sum(first) / 2:,.0f} (2/2)"]


def gradients_row():
    policy = synenv.agents.StochasticSynapsePolicy("Monk3-v0", "A1", 0, hidden=3, init_std=2.0)
    layer = synenv.probe(policy, "Eq33", 1000).iloc[0]
    return ["Eq33", "0", "hidden", f"{layer['cosine']:.3f} ± {layer['cosine_error']:.3f}"]


def hardware_row():
    runs = (synenv.train("Monk2-v0", rule, 2, 1000, synapse="bernoulli") for rule in ("A2", "A+"))
    return ["bernoulli", *(percent(each.scores) for each in runs)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "what",
    ["table1", "parity", "coincidence", "arm", needs_baselines("scaling"), "gradients", "hardware"],
)
def test_a_shortened_reproduction_shows_what_training_finds(run, what, monkeypatch):
    full_length = Request.train
    monkeypatch.setattr(Request, "train", lambda *a, **k: full_length(*a, **k | {"steps": 1000}))
    monkeypatch.setattr(gradients, "SAMPLES", 1000)
    monkeypatch.setattr(hardware, "RANGES", (4,))
    monkeypatch.setattr(hardware, "BUDGETS", {"A2": 100, "A+": 100})
    printed = run(f"reproduce {what} --seeds 2 --workers 1 --out out")
    written = Path(f"out/{what}.md").read_text("utf-8").replace("|", " ").replace("\\", "")
    row = " ".join(globals()[f"{what}_row"]())
    assert row in " ".join(printed.split())
    assert row in " ".join(written.split())
    assert what == "table1" or Image.open(f"out/{what}.png").width > 600


def test_the_parity_table_counts_what_is_solved(run):
    run("reproduce parity --seeds 2 --workers 1 --out .")
    solved = (synenv.train("Parity-v0", "A2", 2).scores == 1).sum()
    assert solved > 0
    assert f"| A2 | {solved} of 2 |" in " ".join(Path("parity.md").read_text("utf-8").split())


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_play_never_films_over_its_policy(run, link):
    run("train Parity-v0 A2 --steps 16 --save p.zip")
    before = Path("p.zip").read_bytes()
    if link:
        link(Path("p.gif"), "p.zip")
    assert "also an input" in run(f"play p.zip --gif {'p.gif' if link else './p.zip'}", status=2)
    assert Path("p.zip").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *(
            needs_baselines("bench --out .", name)
            for name in ("curves.png", "results.csv", "report.html", "figures")
        ),
        ("reproduce parity --out .", "parity.md"),
        ("reproduce arm --out .", "arm.png"),
        *(("report .", name) for name in ("report.html", "tables.md", "tables.tex")),
    ],
)
def test_the_users_own_files_stop_a_command_before_its_work(run, line, name, request):
    if line == "report .":
        shutil.copy(request.config.rootpath / "agents/results/results.csv", ".")
    Path(name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    assert name in run(line, status=2)
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == before


def test_play_films_a_spiking_policy_in_real_time(run):
    run("train MechanicalArm-v0 spike-trace --steps 500 --save arm.zip")
    run("play arm.zip --steps 40 --gif arm.gif")
    film = Image.open("arm.gif")
    assert (film.n_frames, film.info["duration"]) == (10, 40)


@pytest.mark.slow
def test_bench_writes_what_train_finds(run, tmp_path):
    suite = '[[run]]\r\nenvs = ["Monk3-v0"]\r\nagents = ["A2", "B1"]\r\nseeds = 3\r\nsteps = 9000'
    (tmp_path / "suite.toml").write_text(suite, "utf-8-sig")
    printed = " ".join(run("bench suite.toml --out out").split())
    table = pd.read_csv("out/results.csv")
    assert list(table.columns[:6]) == ["env", "agent", "seed", "score", "steps", "seconds"]
    expected = synenv.train("Monk3-v0", "B1", 3, 9000).scores
    assert f"B1 3 {percent(expected)} 9,000" in printed
    assert table.query("agent == 'B1'")["score"].tolist() == pytest.approx(expected)
    assert Image.open("out/curves.png").width > 1000
    assert printed.endswith("out/report.html")
    shutil.copytree("out", "again", ignore=lambda _, names: set(names) - {"results.csv"})
    synenv.run_suite("suite.toml", "again")
    ours, theirs = (
        {p.name: p.read_bytes() for p in Path(d).rglob("*.*")} for d in ("out", "again")
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train Monk4-v0", "Did you mean"),
        ("train Monk1-v0 A7", "unknown agent"),
        ("train Monk1-v0 A2 --set seeds=2", "unknown option 'seeds'"),
        ("train Parity-v0 --env-arg bits=64", "bits"),
        ("train Parity-v0 --env-arg bit=3", "'bit'"),
        ("train Parity-v0 --save .", "not a regular file"),
        ("evaluate nothing.zip", "nothing.zip"),
        ("bench quik --out out", "Did you mean 'quick'"),
    ],
)
def test_errors_are_one_line_with_the_cause(run, line, cause):
    (message,) = run(line, status=2).splitlines()
    assert cause in message


@pytest.mark.baselines
def test_tune_holds_what_is_set(run):
    best = run("tune Monk3-v0 A2 --steps 500 --trials 2 --set eta=0.5 --set hidden=4").splitlines()
    settings = tomllib.loads(best[-1])["options"]
    assert (settings["eta"], settings["hidden"], "sigma" in settings) == (0.5, 4, True)
    assert "'hiden'" in run("tune Monk3-v0 A2 --set hiden=4", status=2)

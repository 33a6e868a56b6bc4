from pathlib import Path

import pandas as pd
import pytest
from helpers import needs_baselines
from PIL import Image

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("what", "expected"),
    [
        ("table1", "96.3 ± 4.0"),
        ("parity", "Eq. 33"),
        ("coincidence", "one at a time"),
        ("arm", "no direct synapses"),
        needs_baselines("scaling", "12 bits"),
        ("gradients", "Eq33"),
        ("hardware", "bernoulli"),
    ],
)
def test_a_shortened_reproduction_prints_writes_and_draws(run, what, expected, monkeypatch):
    full_length = Request.train
    monkeypatch.setattr(Request, "train", lambda *a, **k: full_length(*a, **k | {"steps": 1000}))
    monkeypatch.setattr(gradients, "SAMPLES", 1000)
    monkeypatch.setattr(hardware, "RANGES", (4,))
    monkeypatch.setattr(hardware, "BUDGETS", {"A2": 100, "A+": 100})
    assert expected in run(f"reproduce {what} --seeds 2 --workers 1 --out out")
    assert expected in Path(f"out/{what}.md").read_text("utf-8")
    assert what == "table1" or Image.open(f"out/{what}.png").width > 600


def test_play_films_a_spiking_policy_in_real_time(run):
    run("train MechanicalArm-v0 spike-trace --steps 500 --save arm.zip")
    run("play arm.zip --steps 40 --gif arm.gif")
    film = Image.open("arm.gif")
    assert (film.n_frames, film.info["duration"]) == (10, 40)


@pytest.mark.slow
def test_bench_writes_what_train_finds(run, tmp_path):
    suite = '[[run]]\r\nenvs = ["Monk3-v0"]\r\nagents = ["A2", "B1"]\r\nseeds = 3\r\nsteps = 9000'
    (tmp_path / "suite.toml").write_text(suite, "utf-8-sig")
    assert "CPU time" in run("bench suite.toml --out out")
    table = pd.read_csv("out/results.csv")
    assert list(table.columns[:6]) == ["env", "agent", "seed", "score", "steps", "seconds"]
    expected = synenv.train("Monk3-v0", "B1", 3, 9000).scores.tolist()
    assert table.query("agent == 'B1'")["score"].tolist() == pytest.approx(expected)
    assert Image.open("out/curves.png").width > 1000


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

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from html.parser import HTMLParser

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import NO_DASHBOARD, Quadrants
from scipy import stats

import synenv
from synenv.bench import results
from synenv.bench.report import write_report
from synenv.bench.report.statistics import interquartile_mean, probability_of_improvement
from synenv.bench.suites import experiments as suite
from synenv.bench.training import roster
from synenv.bench.tuning import tune

pytestmark = pytest.mark.slow

SMALL = {"envs": ["Monk3-v0"], "agents": ["A2", "A+"], "seeds": 3, "steps": 3000}
OUTCOME = ["agent", "seed", "score", "steps", "curve_scores"]


@pytest.fixture(autouse=True)
def forget_agents(monkeypatch):
    monkeypatch.setattr(roster, "_registered", {})


@pytest.fixture(autouse=True)
def draw_only_when_asked(monkeypatch):
    monkeypatch.setattr("synenv.bench.report.write_report", lambda folder: [])


def run(folder, workers=1, scheduler=None, **changes):
    return synenv.run_suite(
        {"run": [SMALL | changes]}, folder, workers=workers, scheduler=scheduler
    )


def register_mortal(marker):
    """An agent that kills its worker, once."""

    def make(env, seed):
        if seed == 1 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return synenv.agents.StochasticSynapsePolicy(env, "A2", seed)

    synenv.register_agent("mortal", make)


def test_workers_and_their_deaths_change_no_score(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker, agents = tmp_path / "killed", ["A2", "mortal", "A+"]
    register_mortal(marker)
    marker.touch()
    alone = run(tmp_path / "one", agents=agents)
    assert alone["score"][:3].tolist() == alone["score"][3:6].tolist()
    marker.unlink()
    assert run(tmp_path / "two", 2, agents=agents)[OUTCOME].equals(alone[OUTCOME])
    marker.unlink()
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", **NO_DASHBOARD
    ) as cluster:
        spread = run(tmp_path / "dask", None, cluster.scheduler_address, agents=agents)
    assert marker.exists()
    assert spread[OUTCOME].equals(alone[OUTCOME])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_finishes_an_interrupted_suite(stop, tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[[run]]\nenvs="Monk3-v0"\nagents="A+"\nseeds=16\nsteps=300000'
    )
    command = [
        sys.executable,
        "-m",
        "synenv",
        "bench",
        "suite.toml",
        "--out",
        "out",
        "--workers",
        "1",
    ]
    stored = tmp_path / "out" / "results.csv"
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        while not stored.exists() and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, stop)
    before = stored.read_bytes().splitlines()
    assert 1 < len(before) < 17
    table = synenv.run_suite(tmp_path / "suite.toml", tmp_path / "out", workers=1)
    assert set(before) < set(stored.read_bytes().splitlines())
    assert table["score"].tolist() == synenv.train("Monk3-v0", "A+", 16, 300_000).scores.tolist()


def test_a_full_disk_loses_nothing_and_changed_settings_are_refused(tmp_path, monkeypatch):
    run(tmp_path, seeds=2)
    before = (tmp_path / "results.csv").read_bytes()

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            run(tmp_path)
    for change in ({"steps": 3001}, {"options": {"sigma": 0.5}}):
        with pytest.raises(ValueError, match="choose another folder"):
            run(tmp_path, **change)
    assert (tmp_path / "results.csv").read_bytes() == before
    assert len(run(tmp_path)) == 6


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_failures_are_recorded_and_odd_names_stay_text(tmp_path):
    def make(env, seed):
        if seed == 1:
            raise RuntimeError("<b>out of cheese</b>")
        return synenv.agents.StochasticSynapsePolicy(env, "A2", seed)

    names = ["<script>", "=1+1", r"_$\x$|", "NA"]
    for name in names:
        synenv.register_agent(name, make)
    blown = SMALL | {"agents": "A2", "options": {"eta": 1e4}}
    table = synenv.run_suite({"run": [SMALL | {"agents": names}, blown]}, tmp_path, workers=1)
    assert table["status"].tolist() == ["ok", "failed", "ok"] * 4 + ["diverged"] * 3
    assert table["error"][1] == "RuntimeError: <b>out of cheese</b>"
    assert table["agent"][:12:3].tolist() == names
    assert (
        not pd.read_csv(tmp_path / "results.csv", dtype=str, na_filter=False)
        .stack()
        .str.startswith("=")
        .any()
    )
    page, markdown, latex = (path.read_text("utf-8") for path in write_report(tmp_path))
    parsed = Tags(page)
    assert set(names) <= set(parsed.text)
    assert not {"script", "b", "link"} & {tag for tag, _ in parsed.tags}
    assert [a["src"][:5] for tag, a in parsed.tags if tag == "img"] == ["data:"] * 2
    assert "<script>" not in markdown
    assert r"\_\$\textbackslash{}x\$\textbar{}" in latex


@pytest.mark.baselines
@pytest.mark.parametrize(("name", "folder"), [("full", "results"), ("teams", "results/teams")])
def test_the_stored_results_have_todays_suites_and_presets(name, folder, request):
    """If a preset has changed, delete its rows, and let `synenv bench` run them again."""
    table, planned = results.read(request.config.rootpath / "agents" / folder), suite.load(name)
    stored = table[[*planned[0].identity, "seed"]].itertuples(index=False, name=None)
    assert set(stored) == {(*e.identity.values(), seed) for e in planned for seed in e.seeds}
    assert set(table["status"]) == {"ok"}


def test_the_results_of_release_0_1_still_open(request, tmp_path):
    shutil.copy(request.path.parent / "data" / "v1-results.csv", tmp_path / "results.csv")
    table = results.read(tmp_path)
    assert table.groupby("env")["better"].agg(set).to_dict() == {
        "MechanicalArm-v0": {"lower"},
        "Monk3-v0": {"higher"},
    }
    assert table.query("agent == 'PD'")["score"].tolist() == pytest.approx([4.9] * 2, abs=0.05)
    assert "MechanicalArm-v0" in write_report(tmp_path)[0].read_text("utf-8")


def test_results_resaved_by_a_spreadsheet_still_open(tmp_path):
    table, path = run(tmp_path, agents="A2"), tmp_path / "results.csv"
    original = path.read_text("utf-8")
    path.write_text(original + "\n,,,\n", "utf-8-sig")
    assert results.read(tmp_path).equals(table)
    path.write_text(original[:-40])
    with pytest.raises(ValueError, match=r"results\.csv"):
        results.read(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"agents": ["A2", "PP0"]}, "Did you mean 'PPO'"),
        ({"envs": ["Monk3-v0", "monk1-v0"]}, "Did you mean 'Monk1-v0'"),
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"grid": {"sigm": [1]}}, "Did you mean 'sigma'"),
        ({"grid": {"sigma": [1, -1]}}, "sigma"),
        ({"agents": "SAC"}, "SAC needs Box actions"),
    ],
)
def test_a_bad_suite_is_refused_before_any_run(change, cause, tmp_path):
    with pytest.raises((ValueError, gym.error.Error), match=cause):
        run(tmp_path / "out", **change)
    assert not (tmp_path / "out").exists()


def test_a_dataset_is_told_apart_without_being_stored(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 2))

    def on(X):
        return run(
            tmp_path, envs="Dataset-v0", agents="A2", env_kwargs={"X": X, "y": rows[:, 0] > 0}
        )

    assert on(rows.tolist())["score"].min() > 0.8
    assert str(rows[0, 0])[:8] not in (tmp_path / "results.csv").read_text()
    with pytest.raises(ValueError, match="choose another folder"):
        on((rows + 1).tolist())


def test_results_resume_after_pandas_and_keep_the_users_columns(tmp_path):
    def plan(seeds):
        preset = {"envs": "Parity-v0", "agents": "A2", "seeds": 1}
        return {"run": [SMALL | {"agents": "A2", "seeds": seeds}, preset]}

    synenv.run_suite(plan(2), tmp_path, workers=1)
    path = tmp_path / "results.csv"
    mine = pd.read_csv(path).assign(note=["a, b", "=1", ""])
    mine.iloc[:, ::-1].to_csv(path)
    assert "3000.0" in path.read_text()
    table = synenv.run_suite(plan(3), tmp_path, workers=1)
    assert table["note"].tolist() == ["a, b", "=1", "", ""]
    assert table["seed"].tolist() == [0, 1, 2, 0]
    assert table["seconds"][[0, 1, 3]].tolist() == pytest.approx(mine["seconds"].tolist())


def test_equal_tables_and_functions_are_the_same_experiment():
    def same(a, b):
        return suite.as_json(a) == suite.as_json(b)

    def scaled(rate):
        return lambda left: rate * left

    table = pd.DataFrame({"a": [1.0, 2.0], "kind": ["x", "y"]})
    table["b"] = [3.0, None]
    assert same(table, table.copy())
    assert same(table, table.set_axis([5, 7]))
    assert same(table["kind"], table.copy()["kind"])
    assert same(np.eye(4)[::2], np.asfortranarray(np.eye(4)[::2]))
    for other in (table[::-1], table.fillna(0), table.rename(columns={"a": "c"})):
        assert not same(table, other)
    assert same(scaled(1), scaled(1))
    assert same(partial(scaled(1), 2), partial(scaled(1), 2))
    assert not same(scaled(1), scaled(2))
    assert not same(lambda x: np.sin(x), lambda x: np.cos(x))


def test_a_suite_with_a_lambda_runs_and_resumes(tmp_path):
    def make(env, seed, rule):
        return synenv.agents.StochasticSynapsePolicy(env, rule(), seed)

    synenv.register_agent("chosen", make)
    first = run(tmp_path, agents="chosen", options={"rule": lambda: "A2"})
    assert first["score"].tolist() == synenv.train("Monk3-v0", "A2", 3, 3000).scores.tolist()
    assert run(tmp_path, agents="chosen", options={"rule": lambda: "A2"}).equals(first)


def test_workers_end_with_their_killed_parent(tmp_path):
    code = """
import pathlib, time, synenv
synenv.register_agent("slow", lambda env, seed: (pathlib.Path("began").touch(), time.sleep(600)))
synenv.run_suite({"run": [{"envs": "Monk3-v0", "agents": "slow"}]}, "out")
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        while not (tmp_path / "began").exists() and parent.poll() is None:
            time.sleep(0.05)
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    left = [p for p in psutil.wait_procs(workers, 5)[1] if p.status() != psutil.STATUS_ZOMBIE]
    for worker in left:
        worker.kill()
    assert workers
    assert not left


def test_a_lost_scheduler_is_named_and_finished_runs_are_kept(tmp_path):
    distributed = pytest.importorskip("distributed")

    def make(env, seed):
        time.sleep(2 * seed)
        return synenv.agents.StochasticSynapsePolicy(env, "A2", seed)

    synenv.register_agent("slow", make)
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        **NO_DASHBOARD,
    ) as cluster:

        def end_it(share):
            if share:
                for connection in list(cluster.scheduler.client_comms.values()):
                    cluster.loop.add_callback(connection.abort)

        plan, address = {"run": [SMALL | {"agents": "slow", "seeds": 2}]}, cluster.scheduler_address
        with pytest.raises(ConnectionError, match="lost the scheduler"):
            synenv.run_suite(plan, tmp_path, scheduler=address, progress=end_it)
    assert results.read(tmp_path)["status"].tolist() == ["ok"]


def test_a_report_takes_the_direction_from_the_results_alone(tmp_path, monkeypatch):
    class Miss(Quadrants, synenv.TaskEnv):
        metric, lower_is_better, scored_episodes = "misses", True, 20

        def score(self, episodes):
            return np.mean([episode.rewards[0] < 0 for episode in episodes])

    with monkeypatch.context() as patch:
        patch.setitem(gym.registry, "Miss-v0", gym.envs.registration.EnvSpec("Miss-v0", Miss))
        run(tmp_path, envs="Miss-v0", agents="A2", grid={"eta": [0, 0.1]})
    write_report(tmp_path)
    rows = [
        line for line in (tmp_path / "tables.md").read_text("utf-8").split("\n") if "A2" in line
    ]
    assert ["eta=0.1" in row for row in rows[:2]] == [True, False]


def test_a_grid_runs_every_combination():
    grid = {"agents": "A2", "grid": {"eta": [0.1, 0.2], "hidden": [[2], [3], [4, 4]]}}
    found = {(e.settings["eta"], e.settings["hidden"]) for e in suite.load({"run": [SMALL | grid]})}
    assert found == {(eta, hidden) for eta in (0.1, 0.2) for hidden in ((2,), (3,), (4, 4))}


def test_the_statistics_match_their_definitions():
    a, b = np.random.default_rng(0).integers(5, size=(2, 12))
    assert interquartile_mean([a, b]).value == pytest.approx(stats.trim_mean([*a, *b], 0.25))
    assert interquartile_mean([a, np.tile(b, 5)]).value == pytest.approx(
        interquartile_mean([a, b]).value
    )
    wins = (a[:, None] > b).mean() + (a[:, None] == b).mean() / 2
    assert probability_of_improvement([a], [b]).value == pytest.approx(wins)


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 10), (4, 5)])
def test_intervals_cover_a_known_truth_at_their_rate(tasks, seeds):
    random, hits = np.random.default_rng(0), []
    centres = np.linspace(-1, 1, tasks)[:, None] * (tasks > 1)
    for _ in range(300):
        ours, theirs = centres + random.normal(size=(2, tasks, seeds))
        iqm, chance = interquartile_mean(ours), probability_of_improvement(ours + 0.5, theirs)
        hits.append(
            [iqm.low < 0 < iqm.high, chance.low < stats.norm.cdf(0.5 / 2**0.5) < chance.high]
        )
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


def test_tuning_never_sees_test_rows():
    rows = np.random.default_rng(0).normal(size=(60, 2))

    def tuned(test_labels):
        data = {"X": rows, "y": rows[:, 0] > 0, "X_test": rows, "y_test": test_labels}
        return tune("Dataset-v0", "A2", 300, 5, env_kwargs=data)

    trials = tuned(rows[:, 0] > 0)
    assert trials == tuned(rows[:, 0] < 0)
    assert trials[0].objective > trials[-1].objective

import copy
import pickle
import subprocess
import sys
import warnings
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import TASKS, arguments_for, needs_baselines
from scipy import stats

import synenv
from synenv.envs import order


def play(env, episodes, action=1):
    """Each episode's observation and reward."""
    return [(tuple(env.reset()[0]), env.step(action)[1]) for _ in range(episodes)]


@pytest.mark.parametrize("env_id", synenv.envs.IDS)
@pytest.mark.parametrize(
    "checker", ["gymnasium.utils", needs_baselines("stable_baselines3.common")]
)
def test_both_checkers_pass_without_a_warning(env_id, checker):
    check_env = import_module(f"{checker}.env_checker").check_env
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if env_id == "Coincidence-v0":  # its actions are synaptic inputs, in their own units
            warnings.filterwarnings("ignore", ".*symmetric and normalized")
        check_env(gym.make(env_id, **arguments_for(env_id)))


def test_import_registers_ids_and_loads_nothing_heavy():
    code = (
        "import sys, gymnasium; env = gymnasium.make('synenv:Monk3-v0'); env.reset(); env.step(0);"
        "assert not {'torch', 'numba', 'pandas', 'matplotlib', 'pygame'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


CONCEPTS = {
    1: lambda a: a[0] == a[1] or a[4] == 1,
    2: lambda a: sum(value == 1 for value in a) == 2,
    3: lambda a: (a[4] == 3 and a[3] == 1) or (a[4] != 4 and a[1] != 3),
}


@pytest.mark.parametrize(
    ("problem", "sizes", "wrong_labels"),
    [(1, (124, 308), 0), (2, (169, 263), 0), (3, (122, 310), 6)],
)
def test_monks_rewards_follow_the_published_concepts(problem, sizes, wrong_labels):
    seen, wrong = {}, {}
    for split, size in zip(("train", "test", "all"), (*sizes, 432), strict=True):
        episodes = play(gym.make(f"Monk{problem}-v0", split=split), size)
        seen[split] = {observation for observation, _ in episodes}
        assert len(seen[split]) == size
        wrong[split] = 0
        for observation, reward in episodes:
            groups = np.split(np.array(observation), [3, 6, 8, 11, 15])
            assert all(sorted(group) == [-1] * (len(group) - 1) + [1] for group in groups)
            wrong[split] += CONCEPTS[problem]([g.argmax() + 1 for g in groups]) != (reward == 1)
    assert seen["test"] == seen["all"] - seen["train"]
    assert wrong == {"train": wrong_labels, "test": 0, "all": 0}


@pytest.mark.parametrize("bits", [1, 3, 4])
def test_parity_rewards_an_even_count(bits):
    episodes = play(gym.make("Parity-v0", bits=bits), 2**bits)
    assert len(set(episodes)) == 2**bits
    assert all((pattern.count(1) % 2 == 0) == (reward == 1) for pattern, reward in episodes)


@pytest.mark.parametrize("count", [1, 2, 3, 17, 122, 256, 257, 70_001])
def test_every_epoch_is_a_permutation(count):
    epochs, places = np.arange(5, dtype=np.uint32)[:, None], np.arange(count, dtype=np.uint32)
    rows = order.pattern_at(np.uint32([0xFFFFFFF0]), epochs, places, count)
    assert (np.sort(rows) == places).all()


def test_places_and_neighbours_are_uniform():
    count, epochs = 122, np.arange(5000, dtype=np.uint32)[:, None]
    places = np.arange(count, dtype=np.uint32)
    rows = order.pattern_at(np.uint32([7]), epochs, places, count)
    assert stats.chisquare(np.bincount((rows * count + places).ravel())).pvalue > 1e-3
    pairs = np.bincount((rows[:, 1:] * count + rows[:, :-1]).ravel(), minlength=count**2)
    pairs = pairs[~np.eye(count, dtype=bool).ravel()]
    assert pairs.var() < 1.15 * pairs.mean()  # a Poisson count has the two equal


@pytest.mark.parametrize("env_id", TASKS)
def test_seeding_copying_and_pickling_keep_the_order(env_id):
    env = gym.make(env_id)
    env.reset(seed=3)
    first = play(env, 2500)
    env.reset(seed=3)
    play(env, 50)
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        assert play(twin, 2450) == first[50:]
    env.reset(seed=4)
    assert play(env, 50) != first[:50]


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("env_id", ["Monk2-v0", "Dataset-v0", "Coincidence-v0", "MechanicalArm-v0"])
def test_the_vector_env_equals_a_loop_over_copies(env_id, mode):
    arguments = arguments_for(env_id) | (
        {} if env_id[0] == "D" or "Monk" in env_id else {"episode_steps": 9}
    )
    native = gym.make_vec(env_id, 5, autoreset_mode=mode, **arguments)
    looped = gym.make_vec(env_id, 5, "sync", {"autoreset_mode": mode}, **arguments)
    native.action_space.seed(0)
    assert np.array_equal(native.reset(seed=9)[0], looped.reset(seed=9)[0])
    for step in range(400):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), looped.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        assert_same_info(ours[4], theirs[4])
        masks = [ours[2] | ours[3]] * (mode is AutoresetMode.DISABLED)
        masks += [np.arange(5) == step % 5] * (step % 7 == 0)
        for mask in filter(np.any, masks):
            pair = (env.reset(options={"reset_mask": mask})[0] for env in (native, looped))
            assert np.array_equal(*pair)


def assert_same_info(ours, theirs):
    """Wherever the masks say that there is a value."""
    assert ours.keys() == theirs.keys()
    for key, value in ours.items():
        if isinstance(value, dict):
            assert_same_info(value, theirs[key])
        elif not key.startswith("_"):
            assert np.array_equal(mask := ours[f"_{key}"], theirs[f"_{key}"])
            assert np.array_equal(value[mask], np.stack(theirs[key][mask]))


def test_rendering_shows_the_pattern_and_then_the_answer():
    env = gym.make("Parity-v0", render_mode="ansi")
    observation, _ = env.reset(seed=0)
    signs = "".join("+" if value > 0 else "-" for value in observation)
    assert env.render() == f"Parity-v0  bits {signs}  answer: ?"
    reward = env.step(1)[1]
    assert env.render().endswith(f"answer: even, reward {reward:+.0f}")
    envs = gym.make_vec("Monk1-v0", 2, render_mode="rgb_array")
    envs.reset(seed=0)
    first, second = envs.render()
    assert first.dtype == np.uint8
    assert first.shape == second.shape
    assert not np.array_equal(first, second)


def test_human_rendering_puts_the_frame_in_a_window():
    import pygame

    shown, drawn = (gym.make("Monk1-v0", render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (shown, drawn):
        env.reset(seed=0)
    pixels = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(pixels, drawn.render())
    shown.close()


@pytest.mark.parametrize("action", [2, -1, 0.5, float("nan"), "1", None, np.array([0, 1])])
def test_a_wrong_action_is_refused_and_costs_no_pattern(action):
    env = gym.make("Monk1-v0")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    assert env.step(np.int8(1))[2]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)


@pytest.mark.parametrize("actions", [[0, 2], [-1, 0], [0.0, 1.0], [0], [[0], [1]]])
def test_wrong_vector_actions_are_refused(actions):
    envs = gym.make_vec("Monk1-v0", 2)
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"bits": 64}, "bits"), ({"bits": 0}, "bits"), ({"split": "tset"}, "Did you mean 'test'")],
)
def test_impossible_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make("Parity-v0", **arguments)

"""The package where it can write nothing beside itself, and where torch is missing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import synenv

pytestmark = pytest.mark.slow

SESSION = """
import sys
sys.modules |= dict.fromkeys(["torch", "stable_baselines3", "sb3_contrib", "optuna"])
import synenv.cli
assert synenv.__file__.startswith(sys.argv[1])
sys.exit(synenv.cli.main("train Monk3-v0 A2 --steps 50000".split()))
"""


@pytest.fixture
def start(tmp_path):
    site, package = tmp_path / "site", tmp_path / "site" / "synenv"
    shutil.copytree(Path(synenv.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()  # a file in the way stops even the superuser

    def start(home):
        variables = {"PYTHONPATH": f"{site}{os.pathsep}{os.getenv('PYTHONPATH', '')}"}
        variables |= {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        before, command = set(site.rglob("*")), [sys.executable, "-c", SESSION, str(site)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "96.8" in done.stdout
        assert set(site.rglob("*")) == before
        return done.stderr

    return start


def test_a_read_only_install_compiles_once_into_the_users_cache(start, tmp_path):
    assert "compiling" in start(tmp_path / "home")
    assert start(tmp_path / "home") == ""


def test_with_nowhere_to_write_it_still_runs(start, tmp_path):
    (tmp_path / "file").touch()
    assert "compiling" in start(tmp_path / "file" / "home")

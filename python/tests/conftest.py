import json
import os
import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rlg():
    """Runs the wheel's command line, and returns its JSON."""

    def run(arguments):
        command = [sys.executable, "-m", "rlgrid", *arguments.split(), "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    return run


@pytest.fixture
def vacuum():
    return os.environ["RLG_TEST_VACUUM_PLUGIN"]

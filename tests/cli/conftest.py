import shlex

import pytest

from tests.files import rings_and_random, write_tu
from w2v_torch.cli import main


@pytest.fixture
def w2v(tmp_path, monkeypatch, capsys, short_fits):
    """Runs a command in a folder that holds the collection TOY, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    write_tu(tmp_path / "TOY", *rings_and_random())

    def run(command):
        main(shlex.split(command))
        return capsys.readouterr().out

    return run

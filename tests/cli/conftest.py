import sys

import pytest

from napari_craquelure.cli.main import main


@pytest.fixture
def run(pair_files, tmp_path, monkeypatch, capsys):
    """Run a command line in the folder of the pair, and give its exit status or message, and what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["napari-craquelure", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return command

import pytest

from postsift.cli import main


@pytest.fixture
def postsift(capsys, monkeypatch, tmp_path):
    """Run a command in an empty folder, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run

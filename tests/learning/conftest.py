import json

import pytest

from postsift.cli import main


class Site:
    """Runs commands on one state folder."""

    def __init__(self, folder, capsys):
        self.folder, self.state, self._capsys = folder, folder / "state", capsys

    def run(self, *args):
        status = main([*map(str, args), "--state", str(self.state)])
        return status, *self._capsys.readouterr()

    def say(self, *args):
        status, out, errors = self.run(*args)
        assert (status, errors) == (0, "")
        return out

    def records(self, *args):
        return [json.loads(line) for line in self.say(*args).splitlines()]

    def file(self, raw, name="message.eml"):
        (self.folder / name).write_bytes(raw)
        return self.folder / name

    def learn(self, label, raw, *flags):
        return self.say("learn", f"--{label}", self.file(raw), *flags).strip()

    def check(self, raw, *flags):
        return self.records("check", "--json", self.file(raw), *flags)[0]

    def score(self, raw):
        return self.check(raw)["score"]

    def stored(self):
        return [(r["user"], r["label"]) for r in self.records("corrections", "export")]

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.state.iterdir())


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path, capsys)


@pytest.fixture
def any_site(site, state_setting):
    """The site, with its state in a folder and then in PostgreSQL."""
    site.state = state_setting
    return site

"""A daemon with a quarantine, on SQLite and on PostgreSQL."""

import json

import pytest

from postsift.cli import main
from servers.postsift import in_thread, load
from servers.sink import Sink


class Site:
    """The daemon's next hop and `release_to` are both `sink`."""

    def __init__(self, stack, folder, state, capsys):
        self.sink = stack.enter_context(Sink())
        self._stack, self._folder, self._state, self._capsys = stack, folder, state, capsys

    def start(self, kind="smtp", top="", policy="", listener="", model=None, release_to=None):
        relay = f'relay = "{self.sink.address}"' if kind in ("smtp", "lmtp") else ""
        toml = f"""state = "{self._state}"
            hostname = "mx.example.org"
            release_to = "{release_to or self.sink.address}"
            web_url = "https://mail.example.org/held"
            {top}
            [policy]
            hold_at = 8
            {policy}
            [[{kind}]]
            listen = "127.0.0.1:0"
            {relay}
            {listener}"""
        self.settings = load(self._folder, toml, ["--metrics=127.0.0.1:0"])
        self.daemon = self._stack.enter_context(in_thread(self.settings, model))
        self.port = self.daemon.address(kind)
        return self

    def run(self, *args):
        status = main([*map(str, args), f"--config={self._folder}/postsift.toml"])
        return status, *self._capsys.readouterr()

    def held(self, *flags):
        _, out, _ = self.run("quarantine", "list", "--json", *flags)
        return [json.loads(line) for line in out.splitlines()]


@pytest.fixture
def site(stack, tmp_path, state_setting, capsys):
    return Site(stack, tmp_path, state_setting, capsys)

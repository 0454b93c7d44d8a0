"""A site whose scanner and daemons the tests of the checks use."""

import os

import pytest

from postsift.address import parse_ip
from postsift.envelope import Envelope, Trust
from postsift.scan.scanner import Scanner
from servers.milter import Mta, client, packet, transaction
from servers.postsift import in_thread, load

OUTSIDE = "192.0.2.7"


@pytest.fixture(autouse=True)
def no_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("POSTSIFT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def judge(tmp_path):
    """Return the verdict that a milter with these `[policy]` keys would reach."""

    def judge(raw, policy="", top="", client=OUTSIDE, **fields):
        settings = load(tmp_path, f"{top}\n[policy]\n{policy}", ["--milter", "127.0.0.1:0"])
        defaults = {"recipients": ["bob@example.org"], "trust": Trust.TOPMOST}
        envelope = Envelope(parse_ip(client or ""), **defaults | fields)
        return Scanner.load(settings).scan_blocking(raw, envelope).verdict

    return judge


@pytest.fixture
def milter(stack, tmp_path, shipped):
    """Start a milter. Its `filter` returns the MTA's replies and the line that was logged."""

    def start(policy="", top="", model=shipped):
        flags = [f"--{kind}=127.0.0.1:0" for kind in ("milter", "metrics")]
        toml = f'hostname = "mx.example.org"\n{top}\n[policy]\n{policy}'
        daemon = stack.enter_context(in_thread(load(tmp_path, toml, flags), model))

        def filter(raw, login="", address=OUTSIDE, **envelope):
            count = len(daemon.events("message"))
            with Mta(daemon.address("milter")) as mta:
                mta.send(client(address), packet(b"H", b"client.example.com\0"))
                if login:
                    mta.send(packet(b"D", b"M{auth_authen}\0%s\0" % login.encode()))
                mta.send(*transaction(raw, **envelope))
                return mta.end(), daemon.logged(count=count + 1)

        daemon.filter = filter
        return daemon

    return start

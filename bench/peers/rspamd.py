"""Rspamd with Debian's configuration, Bayes in Redis, and network tests off unless asked for.

It listens on its usual ports, so run it under `bench/offline`.
"""

import contextlib
import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

from bench.mail import Labelled
from bench.peers.base import is_listening, learned_folder, program, server
from postsift.cli import display

# The scanner speaks HTTP and spamd's protocol.
MILTER_PORT, SCAN_PORT, CONTROLLER_PORT, REDIS_PORT = 11332, 11333, 11334, 6379

# Those that use DNS or other hosts, and those that would make a verdict depend on earlier mail.
MODULES_OFF = (
    "arc asn dkim dkim_signing dmarc fuzzy_check greylist hfilter history_redis mx_check neural "
    "once_received ratelimit rbl replies reputation rspamd_update spf surbl"
).split()
SETTINGS = {
    "options.inc": 'filters = "chartable,regexp"; disable_monitoring = true;'
    'dns { nameserver = ["127.0.0.1"]; timeout = 0.01s; retransmits = 1; }',
    "redis.conf": 'servers = "127.0.0.1";',
    "worker-normal.inc": "count = 1;",
    "worker-proxy.inc": 'count = 1; upstream "local" { default = yes; self_scan = yes; }',
} | {f"{module}.conf": "enabled = false;" for module in MODULES_OFF}


def sender_checks(dns_port: int, client_list: str, domain_list: str) -> dict[str, str]:
    """Settings that turn on SPF, DKIM, DMARC and these two DNS lists, and no other list.

    A listing gives the symbol CLIENT_LISTED or DOMAIN_LISTED."""
    return {
        "options.inc": 'filters = "chartable,dkim,regexp"; disable_monitoring = true;'
        f'dns {{ nameserver = ["127.0.0.1:{dns_port}"]; }}',
        "spf.conf": "",
        "dkim.conf": "",
        "dmarc.conf": "",
        # This replaces Debian's lists. Its domains that are never asked about stay.
        "rbl.conf": f"""
            url_whitelist = ["$CONFDIR/maps.d/surbl-whitelist.inc"];
            rbls {{
                CLIENT_LISTED {{ rbl = "{client_list}"; checks = ["from"]; }}
                DOMAIN_LISTED {{
                    rbl = "{domain_list}"; checks = ["dkim", "replyto", "urls"];
                    ignore_defaults = true; no_ip = true; emails_domainonly = true;
                }}
            }}""",
    }


class Rspamd(NamedTuple):
    pids: list[int]  # Of Rspamd's main process and of Redis.

    def scan(self, raw: bytes) -> dict[str, Any]:
        return dict(json.loads(_post(SCAN_PORT, "/checkv2", raw)))


@contextlib.contextmanager
def running(training: Sequence[Labelled], changes: Mapping[str, str] = {}) -> Iterator[Rspamd]:
    """`changes` replace files of `SETTINGS`."""
    if any(name != "lo" for _, name in socket.if_nameindex() if _is_up(name)):
        sys.exit("Rspamd would fetch maps from the network: run this under bench/offline")
    # It skips mail that it is sure of already, so the order matters: mix the sets and labels.
    training = random.Random(0).sample(training, len(training))
    folder = learned_folder("rspamd", training)
    redis = [program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--save", ""]
    rspamd = [program("rspamd", "rspamd"), "--no-fork", "--insecure"]
    rspamd += [f"--var=DBDIR={folder}"]
    with (
        _configured(SETTINGS | dict(changes)) as own,
        server([*redis, "--dir", str(folder)], lambda: _redis("ping") == "PONG") as store,
        server(
            rspamd + [f"--var={name}={own}" for name in ("LOCAL_CONFDIR", "RUNDIR", "LOGDIR")],
            lambda: is_listening(SCAN_PORT) and _has_compiled(own),
        ) as main,
    ):
        if not (folder / "done").exists():
            with ThreadPoolExecutor(4) as pool:
                list(display.track(pool.map(_learn, training), len(training), "Training Rspamd"))
            _redis("save")
            (folder / "done").touch()
        time.sleep(2)  # The workers load the compiled expressions.
        yield Rspamd([main.pid, store.pid])


@contextlib.contextmanager
def _configured(settings: Mapping[str, str]) -> Iterator[Path]:
    """A folder for one run's settings and log."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "override.d").mkdir()
        for name, text in settings.items():
            Path(folder, "override.d", name).write_text(text + "\n")
        Path(folder, "rspamd.log").touch()
        yield Path(folder)


def _is_up(interface: str) -> bool:
    return bool(subprocess.check_output(["ip", "link", "show", "up", "dev", interface]))


def _has_compiled(folder: Path) -> bool:
    """Until Hyperscan has compiled its expressions, Rspamd runs slower than it would in service."""
    log = (folder / "rspamd.log").read_text(errors="replace")
    return "hyperscan database of" in log or "regular expressions to the hyperscan tree" in log


def _redis(command: str) -> str:
    return subprocess.run(["redis-cli", command], capture_output=True, text=True).stdout.strip()


def _learn(message: Labelled) -> None:
    # It declines a message with too few words, as it would in service.
    _post(CONTROLLER_PORT, "/learnspam" if message.spam else "/learnham", message.raw)


def _post(port: int, path: str, body: bytes) -> bytes:
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, body)
        return connection.getresponse().read()

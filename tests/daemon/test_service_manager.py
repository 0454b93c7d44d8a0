"""systemd's notifications and socket activation, from the daemon's side."""

import os
import signal
import socket
import subprocess

import pytest

from servers.base import PATIENCE_SECONDS, free_port, public_folder, running
from servers.mail import HAM
from servers.postsift import COMMAND, Daemon, as_command
from servers.spamd import exchange, request


def test_it_reports_each_state(stack, tmp_path):
    path = stack.enter_context(public_folder()) / "notify"
    manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(path))
    manager.settimeout(PATIENCE_SECONDS)

    def hear(state):
        while state not in (
            said := dict(x.split("=", 1) for x in manager.recv(4096).decode().split("\n"))
        ):
            assert said == {"WATCHDOG": "1"}
        return said

    env = os.environ | {"NOTIFY_SOCKET": str(path), "WATCHDOG_USEC": "30000000"}
    daemon = stack.enter_context(as_command(tmp_path, "--spamd", "127.0.0.1:0", toml="", env=env))
    assert daemon.logged("ready")["model"] in hear("READY")["STATUS"]
    hear("WATCHDOG")
    for toml, refused in [("nonsense", True), ("", False)]:
        (tmp_path / "postsift.toml").write_text(toml)
        daemon.process.send_signal(signal.SIGHUP)
        assert int(hear("RELOADING")["MONOTONIC_USEC"]) > 0
        assert ("not valid TOML" in hear("READY")["STATUS"]) is refused
    daemon.process.terminate()
    hear("STOPPING")


def activated(sockets, *flags):
    """The command and options that pass `sockets` as sd_listen_fds(3) describes."""
    numbers = [sock.fileno() for sock in sockets]
    script = (
        "import fcntl, os, sys\n"
        f"safe = [fcntl.fcntl(n, fcntl.F_DUPFD_CLOEXEC, 100) for n in {numbers}]\n"
        "for place, n in enumerate(safe, 3): os.dup2(n, place)\n"
        "os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(safe)))\n"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    command = [COMMAND[0], "-c", script, *COMMAND, "serve", *flags]
    return command, {"pass_fds": numbers}


@pytest.fixture
def passed(stack):
    path = stack.enter_context(public_folder()) / "spamd"
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", free_port())))
    return [tcp, stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))]


def test_passed_sockets_are_matched_by_address_and_outlast_the_daemon(passed, tmp_path):
    port, path = passed[0].getsockname()[1], passed[1].getsockname()
    flags = ("--spamd", f"unix:{path}", "--spamd", f"localhost:{port}", "--metrics", "127.0.0.1:0")
    command, options = activated(passed, *flags)
    log = tmp_path / "log"
    for run in (1, 2):
        with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as early:
            early.sendall(request("CHECK", HAM))
            with running(command, log, **options) as process:
                assert b"EX_OK" in early.recv(100)
                process.send_signal(signal.SIGHUP)
                Daemon(log.read_text).logged("reloaded", run)
                assert b"EX_OK" in exchange(path, request("CHECK", HAM))


def test_a_passed_socket_that_nothing_would_answer_stops_start_up(passed):
    command, options = activated(passed, "--spamd", f"unix:{passed[1].getsockname()}")
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 2
    assert f"socket on 127.0.0.1:{passed[0].getsockname()[1]}, where nothing" in done.stderr

"""systemd accepts the units, and the daemon they start runs on a socket that outlives it."""

import configparser
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from servers.base import PATIENCE_SECONDS, ROOT, deployed, free_port, program, running, wait_for
from servers.client import Client, connect, send
from servers.dns import txt, unbound
from servers.mail import HAM, SPAM, parsed
from servers.postfix import STRANGER, postfix
from servers.postgresql import postgresql
from servers.postsift import Daemon, http_get
from servers.sink import Sink

UNITS = ROOT / "systemd"
INSTALLED = {"/opt/postsift/bin": Path(sys.executable).parent}


def unit(name, moves):
    text = (UNITS / name).read_text()
    for old, new in moves.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def setting(text, section, key):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(text)
    return parser[section][key]


def variables(text):
    return dict(one.split("=") for one in words(text, "Environment"))


def words(text, key):
    return " ".join(re.findall(rf"(?m)^{key}=(.*)", text)).split()


def service(folder, toml, **overrides):
    """The unit's own command and variables, with private paths and ports."""
    (folder / "postsift.toml").write_text("workers = 1\n" + toml)
    moves = {"/etc/postsift": folder, "/var/lib/postsift": folder / "state", "9786": 0}
    text = unit("postsift.service", INSTALLED | moves)
    assignments = [f"{name}={value}" for name, value in (variables(text) | overrides).items()]
    return [program("env"), *assignments, *words(text, "ExecStart")]


@pytest.mark.parametrize("drop_in", [False, True])
def test_the_units_verify(tmp_path, drop_in):
    (tmp_path / "postsift.service").write_text(unit("postsift.service", INSTALLED))
    shutil.copy(UNITS / "postsift.socket", tmp_path)
    if drop_in:
        (tmp_path / "postsift.socket.d").mkdir()
        shutil.copy(UNITS / "postfix-chroot.conf", tmp_path / "postsift.socket.d")
    units = [tmp_path / "postsift.service", tmp_path / "postsift.socket"]
    command = [program("systemd-analyze"), "verify", "--recursive-errors=no", *units]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "postsift" not in done.stdout + done.stderr, done


def test_the_service_is_confined():
    command = [program("systemd-analyze"), "security", "--offline=true", UNITS / "postsift.service"]
    report = subprocess.check_output(command, text=True)
    assert float(re.search(r"exposure level for postsift.service: ([\d.]+)", report)[1]) < 2.0


def test_large_messages_wait_in_a_private_folder_on_disk():
    """file-hierarchy(7): /tmp is usually in memory, and /var/tmp is not."""
    text = unit("postsift.service", {})
    assert variables(text)["TMPDIR"] == "/var/tmp"
    assert setting(text, "Service", "PrivateTmp") == "yes"


def confined(stack, folder, toml, **overrides):
    """Run the service under its unit's filters of system calls."""
    program("systemd-analyze")
    command = [sys.executable, Path(__file__).with_name("confine.py"), UNITS / "postsift.service"]
    stack.enter_context(running([*command, *service(folder, toml, **overrides)], folder / "log"))
    daemon = Daemon((folder / "log").read_text)
    daemon.logged("ready")
    return daemon


def test_the_filters_allow_dns_and_postgresql(stack, folder):
    resolver = stack.enter_context(unbound([txt("example.com", "v=spf1 ip4:192.0.2.7 -all")]))
    url = stack.enter_context(postgresql()).new_database().replace("127.0.0.1", "localhost")
    sink = stack.enter_context(Sink())
    toml = f"""resolver = "127.0.0.1:{resolver}"
        policy.hold_at = 8
        smtp = [{{listen = "127.0.0.1:0", relay = "{sink.address}"}}]"""
    daemon = confined(stack, folder, toml, POSTSIFT_STATE=url, POSTSIFT_WEB="")
    for raw in (SPAM, HAM):
        with Client(daemon.address("smtp")) as client:
            client.ask("XFORWARD ADDR=192.0.2.7 HELO=mail.example.com")
            assert client.send(raw).startswith("250"), daemon.log()
    assert daemon.logged()["action"] == "hold"
    assert "spf=pass" in parsed(sink.take().content)["Authentication-Results"]
    assert not daemon.events("error") and not daemon.events("console_started")


def test_the_filters_allow_the_console(stack, folder):
    daemon = confined(stack, folder, 'milter = [{listen = "127.0.0.1:0"}]')
    assert http_get(daemon.address("web"), "/healthz")
    assert not daemon.events("error")


def test_the_user_is_created(tmp_path):
    (tmp_path / "etc").mkdir()
    command = [program("systemd-sysusers", root=True), f"--root={tmp_path}", "-"]
    subprocess.run(command, input=(UNITS / "sysusers.conf").read_bytes(), check=True)
    user = setting(unit("postsift.service", {}), "Service", "User")
    assert (tmp_path / "etc/passwd").read_text().startswith(f"{user}:")


def test_it_notifies_and_a_restart_refuses_no_connection(stack, folder):
    activate = program("systemd-socket-activate")
    sink, port = stack.enter_context(Sink()), free_port()
    toml = deployed("postsift.toml", {10025: port, 10026: sink.port, 9785: free_port()})
    address = setting(unit("postsift.socket", {"10025": port}), "Socket", "ListenStream")
    assert address == f"127.0.0.1:{port}"
    manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(folder / "notify"))
    manager.settimeout(PATIENCE_SECONDS)

    def hear(words):
        while words not in manager.recv(4096).decode().split("\n"):
            pass

    # Like systemd, the test holds the socket, and hands it to each daemon in turn.
    held = stack.enter_context(socket.create_server(("127.0.0.1", port)))
    handing = 'exec 3<&0 0</dev/null; LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"'
    settings = [f"--setenv=NOTIFY_SOCKET={folder}/notify", "--setenv=WATCHDOG_USEC=60000000"]
    command = ["sh", "-c", handing, "sh", activate, *settings, *service(folder, toml)]
    for _ in range(2):
        with connect(port) as early, running(command, folder / "log", stdin=held) as process:
            assert early.recv(100).startswith(b"220"), (folder / "log").read_text()
            hear("READY=1")
            hear("WATCHDOG=1")
            with Client(port) as client:
                process.send_signal(signal.SIGHUP)
                hear("RELOADING=1")
                hear("READY=1")
                assert client.send(HAM).startswith("250")
            process.terminate()
            hear("STOPPING=1")
            assert process.wait(PATIENCE_SECONDS) == 0
    assert len(sink.delivered) == 2


def test_a_chrooted_postfix_reaches_the_socket_of_the_drop_in(stack, folder):
    activate = program("systemd-socket-activate")
    main = deployed("postfix/milter.main.cf", {"inet:127.0.0.1:10027": "unix:postsift/milter"})
    mta = stack.enter_context(postfix(main, "smtp inet n - y - - smtpd\n"))
    drop_in = unit("postfix-chroot.conf", {"/var/spool/postfix": mta.folder / "queue"})
    path = Path(setting(drop_in, "Socket", "ListenStream"))
    command = service(folder, f'[[milter]]\nlisten = "unix:{path}"\n')
    stack.enter_context(running([activate, f"--listen={path}", *command], folder / "log"))
    wait_for(path.exists)
    path.parent.chmod(0o755)
    path.chmod(int(setting(drop_in, "Socket", "SocketMode"), 8))
    shutil.chown(path, group=setting(drop_in, "Socket", "SocketGroup"))
    assert send(mta.port, SPAM, source=STRANGER).startswith("250"), mta.log()
    assert parsed(mta.take().content)["X-Spam-Flag"] == "YES"

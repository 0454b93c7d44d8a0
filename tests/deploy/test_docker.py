"""Mail through the built images, run as the real Compose reads their files."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from servers.base import ROOT, deployed, is_listening, program, wait_for
from servers.client import Client, send
from servers.containers import GATEWAY, private_network
from servers.mail import HAM, SPAM, padded, parsed
from servers.postsift import Daemon, http_get
from servers.sink import Sink

DOCKER = ROOT / "deploy/docker"
FILES = {"beside": ["compose.yaml"], "front": ["compose.yaml", "compose.front.yaml"]}
HOSTS = "127.0.0.1 localhost\n172.18.0.2 postsift\n172.18.0.3 postfix\n"
ROUTES = ["eve@example.net", "eve%example.net@example.org", '"eve@example.net"@example.org']
PUBLIC_CLIENT = "192.0.2.7"
# unbound answers every name from this, and so asks nobody.
ZONES = f"""server:
    local-zone: "." static
    local-data: 'example.com. TXT "v=spf1 ip4:{PUBLIC_CLIENT} -all"'
"""


def compose(folder, mode, mail_server="smtp:[127.0.0.1]:9", password="secret", extras=False):
    """`extras` turns on the quarantine and the sender checks."""
    settings = {"smtp:[mail.example.org]:25": mail_server, "PASSWORD=": f"PASSWORD={password}"}
    settings |= {"HOLD_AT=": "HOLD_AT=8"} if extras else {}
    (folder / ".env").write_text(deployed("docker/example.env", settings))
    files = FILES[mode] + ["compose.senders.yaml"] * extras
    command = [program("docker-compose"), f"--env-file={folder}/.env"]
    command += [*(f"--file={DOCKER / name}" for name in files), "config", "--format=json"]
    return json.loads(subprocess.check_output(command))["services"]


@pytest.fixture(scope="module")
def postfix_image(builder):
    return builder.build("postfix", DOCKER / "postfix", "Dockerfile")


@pytest.fixture(scope="module")
def unbound_image(builder):
    return builder.build("unbound", DOCKER / "unbound", "Dockerfile")


@pytest.mark.parametrize(("mode", "facing"), [("beside", "postfix"), ("front", "postsift")])
def test_only_one_service_takes_mail_and_all_that_they_mount_exists(folder, mode, facing):
    services = compose(folder, mode, extras=True)
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", ())
    }
    expected = (facing, "2525"), ("postsift", "9786"), ("grafana", "3000")
    assert published == {(name, "127.0.0.1", port) for name, port in expected}
    for service in services.values():
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or (ROOT / volume["source"]).is_file()


def test_grafana_has_no_default_password(folder):
    with pytest.raises(subprocess.CalledProcessError):
        compose(folder, "beside", password="")


@pytest.fixture
def gateway(stack, folder, image, postfix_image):
    """A function that starts postsift and Postfix, on a network of their own."""
    stack.enter_context(private_network())
    main = postfix_image.root / "etc/postfix/main.cf"
    stack.callback(main.write_text, main.read_text())  # A container writes its variables there.

    def start(mode, extras=False):
        sink = stack.enter_context(Sink())
        services = compose(folder, mode, f"smtp:[127.0.0.1]:{sink.port}", extras=extras)
        for each in (image, postfix_image):
            (each.root / "etc/hosts").write_text(HOSTS)
        variables = services["postsift"]["environment"]
        mounts = [image.volume(folder, target) for target in image.config["Volumes"]]
        ours = image.serving(folder / "log", environment=variables, mounts=mounts)
        theirs = postfix_image.serving(
            folder / "maillog",
            environment=services["postfix"]["environment"],
            mounts=[postfix_image.volume(folder, "/var/spool/postfix")],
            read_only=False,
        )
        ports = [port for service in services.values() for port in service.get("ports", ())]
        site = SimpleNamespace(
            sink=sink,
            services=services,
            targets={int(port["published"]): port["target"] for port in ports},
            containers=[*map(stack.enter_context, (ours, theirs))],
            daemon=Daemon((folder / "log").read_text),
            logs=lambda: (folder / "log").read_text() + (folder / "maillog").read_text(),
            postsift=lambda *arguments: image.run(["postsift", *arguments], variables, mounts),
        )
        site.daemon.logged("ready")
        wait_for(lambda: is_listening(25), site.logs)
        return site

    return start


def assert_healthy(site):
    doctor = site.postsift("doctor")
    assert not re.search(r"(?m)^(?!ok)\w", doctor.stdout + doctor.stderr), doctor


@pytest.mark.parametrize("mode", FILES)
def test_mail_passes_and_none_is_relayed(gateway, image, mode):
    health = image.config["Healthcheck"]["Test"][1:]
    assert image.run(health).returncode == 1
    site = gateway(mode)
    sink, port, logs = site.sink, site.targets[2525], site.logs
    sink.script["RCPT TO:<nobody@"] = "550 5.1.1 No such user"
    assert image.run(health).returncode == 0
    assert_healthy(site)

    for raw, status in ((HAM, "No"), (SPAM, "Yes"), (padded(HAM, 500_000), "No")):
        assert send(port, raw, source=GATEWAY).startswith("250"), logs()
        content = sink.take(logs).content
        assert content.endswith(raw)
        assert parsed(content)["X-Spam-Status"].startswith(status)
        assert GATEWAY in parsed(content)["Received"]
    for source in (GATEWAY, "127.0.0.1"):
        with Client(port, source=source) as client:
            assert "XCLIENT" not in client.offers and "XFORWARD" not in client.offers
            client.ask("MAIL FROM:<alice@example.org>")
            for recipient in ROUTES:
                reply = client.ask(f"RCPT TO:<{recipient}>")
                assert "Relay access denied" in reply
                assert ("(reference " in reply) == (mode == "front")
            assert client.ask("RCPT TO:<nobody@example.org>").startswith("550"), logs()
    if mode == "front":  # what postsift sends to Postfix for an IPv6 client
        with Client(25, preamble=b"PROXY TCP6 2001:db8::7 2001:db8::1 4000 25\r\n") as client:
            assert client.send(HAM).startswith("250"), logs()
        assert "[IPv6:2001:db8::7]" in parsed(sink.take(logs).content)["Received"]
    with Client(10026) as client:  # the port for released mail
        client.ask("MAIL FROM:<alice@example.org>")
        assert all("Relay access denied" in client.ask(f"RCPT TO:<{one}>") for one in ROUTES)
    assert [container.stop() for container in site.containers] == [0, 0]
    assert site.daemon.events("stopped")


@pytest.mark.parametrize("mode", FILES)
def test_a_sender_is_checked_and_spam_is_held_and_released(
    stack, folder, gateway, unbound_image, mode
):
    site = gateway(mode, extras=True)
    resolver = site.services["unbound"]["networks"]["dns"]["ipv4_address"]
    for address in (resolver, PUBLIC_CLIENT):
        subprocess.run([program("ip"), "address", "add", address, "dev", "lo"], check=True)
    (folder / "zones").mkdir()
    (folder / "zones/test.conf").write_text(ZONES)
    mounts = [(folder / "zones", "/etc/unbound/unbound.conf.d", "ro")]
    stack.enter_context(unbound_image.serving(folder / "dns.log", mounts=mounts))
    wait_for(lambda: is_listening(5335), (folder / "dns.log").read_text)
    assert_healthy(site)

    assert send(site.targets[2525], SPAM, source=PUBLIC_CLIENT).startswith("250"), site.logs()
    held = site.daemon.logged()
    assert held["action"] == "hold" and not site.sink.delivered
    released = site.postsift("quarantine", "release", held["id"])
    assert released.returncode == 0, released.stderr
    content = site.sink.take(site.logs).content
    assert content.endswith(SPAM) and parsed(content)["X-Spam-Status"].startswith("No")
    assert "spf=pass" in parsed(content)["Authentication-Results"]
    assert len(site.daemon.events("message")) == 1  # so it did not meet the filter again


def test_the_console_answers_on_the_published_port(gateway):
    site = gateway("beside")
    assert http_get(site.targets[9786], "/healthz"), site.logs()


def test_the_image_is_unprivileged_read_only_and_without_the_training_libraries(image, folder):
    assert image.run(["id", "-u"]).stdout == "10025\n"
    assert "Read-only file system" in image.run(["touch", "/var/tmp/file"]).stderr
    installed = {path.name for path in image.root.glob("opt/postsift/lib/*/site-packages/*")}
    assert {"numpy", "psycopg_binary"} <= installed
    assert not installed & {"scipy", "sklearn", "matplotlib", "pip"}
    mounts = [image.volume(folder, target) for target in image.config["Volumes"]]
    for command in ("demo", "check -", "explain -", "learn --ham -", "completion bash"):
        done = image.run(["postsift", *command.split()], mounts=mounts, input=HAM.decode())
        assert done.returncode == 0, done.stderr
    refusal = image.run(["postsift", "train", "/tmp", "-o", "/tmp/model"], mounts=mounts)
    assert re.fullmatch(r"postsift: .*\n", refusal.stderr)

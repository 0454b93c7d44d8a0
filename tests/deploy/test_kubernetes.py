"""A real API server admits the manifests, and their containers work together."""

import json
import socket
import subprocess

import pytest
import yaml

from servers.base import ROOT, free_port, is_listening, program, running, wait_for
from servers.certificates import certificate
from servers.client import read_to_end
from servers.containers import GATEWAY, private_network
from servers.mail import HAM
from servers.postgresql import PASSWORD, postgresql
from servers.postsift import http_get
from servers.spamd import request

MANIFESTS = ROOT / "deploy/kubernetes"


@pytest.fixture(scope="module")
def objects():
    rendered = subprocess.check_output([program("kubectl"), "kustomize", MANIFESTS])
    return list(yaml.safe_load_all(rendered))


def pods(objects):
    found = [o["spec"]["template"] for o in objects if o["kind"] == "Deployment"]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in found}


@pytest.fixture
def kubectl(stack, folder):
    """An API server with no nodes, on a network of its own."""
    etcd, server, client = map(program, ("etcd", "kube-apiserver", "kubectl"))
    stack.enter_context(private_network())
    chain, key = certificate(folder, name="localhost")
    (folder / "tokens").write_text("secret,admin,1,system:masters\n")
    store, port = f"http://127.0.0.1:{free_port()}", free_port()
    flags = [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    stack.enter_context(running([etcd, f"--data-dir={folder}/etcd", *flags], folder / "etcd.log"))
    flags = f"""--etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port}
        --advertise-address={GATEWAY} --service-cluster-ip-range=10.96.0.0/24
        --tls-cert-file={chain} --tls-private-key-file={key} --token-auth-file={folder}/tokens
        --service-account-key-file={chain} --service-account-signing-key-file={key}
        --service-account-issuer=https://localhost"""
    process = stack.enter_context(running([server, *flags.split()], folder / "log", port))
    stack.callback(process.kill)
    command = [client, f"--server=https://localhost:{port}", f"--certificate-authority={chain}"]
    command += ["--token=secret", "--kubeconfig=/dev/null", f"--cache-dir={folder}/cache"]

    def run(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    wait_for(lambda: run("get", "--raw=/readyz").returncode == 0, (folder / "log").read_text)
    return run


def test_the_api_server_admits_everything_without_a_warning(kubectl, objects):
    applied = kubectl("apply", "--validate=strict", "-k", MANIFESTS)
    assert (applied.returncode, applied.stderr) == (0, "")
    assert applied.stdout.count(" created\n") == len(objects)


def test_each_selector_picks_the_pods_and_ports_that_it_means(objects):
    by_role = pods(objects)

    def picked(item):
        spec = item["spec"]
        selector = spec.get("selector") or spec["podSelector"]
        labels = selector.get("matchLabels", selector).items()
        roles = [role for role, p in by_role.items() if labels <= p["metadata"]["labels"].items()]
        named = [p["targetPort"] for p in spec.get("ports", ())]
        named += [p["port"] for rule in spec.get("ingress", ()) for p in rule["ports"]]
        for role in roles:
            [container] = by_role[role]["spec"]["containers"]
            assert set(named) <= {p["name"] for p in container["ports"]}
        return " ".join(sorted(roles))

    kinds = ("Service", "PodDisruptionBudget", "NetworkPolicy")
    assert {
        (o["kind"], o["metadata"]["name"]): picked(o) for o in objects if o["kind"] in kinds
    } == {
        ("Service", "postsift"): "replica",
        ("Service", "postsift-console"): "console",
        ("PodDisruptionBudget", "postsift"): "replica",
        ("NetworkPolicy", "dns-and-database"): "console replica",
        ("NetworkPolicy", "replicas"): "replica",
        ("NetworkPolicy", "console"): "console",
    }


@pytest.fixture
def start_pod(stack, folder, image, objects):
    """A function that runs a pod's container, with the Secret of a real database."""
    stack.enter_context(private_network())
    secrets = {("postsift-database", "url"): stack.enter_context(postgresql()).new_database()}
    maps = {o["metadata"]["name"]: o["data"] for o in objects if o["kind"] == "ConfigMap"}

    def value(variable):
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        return secrets[secret["name"], secret["key"]] if secret else variable["value"]

    def start(role, host):
        """All pods share one network here, so each listens on an address of its own."""
        spec, home = pods(objects)[role]["spec"], folder / host
        for volume in spec["volumes"]:
            subprocess.run(["install", "-d", "-m", "777", home / volume["name"]], check=True)
            files = {} if "emptyDir" in volume else maps[volume["configMap"]["name"]]
            for name, text in files.items():
                (home / volume["name"] / name).write_text(text.replace("0.0.0.0:", f"{host}:"))
        [container] = spec["containers"]
        variables = {"POSTSIFT_METRICS": "0.0.0.0:9785"}
        variables |= {variable["name"]: value(variable) for variable in container["env"]}
        pod = image.serving(
            folder / f"{host}.log",
            container.get("args"),
            environment={k: v.replace("0.0.0.0:", f"{host}:") for k, v in variables.items()},
            mounts=[
                (home / m["name"], m["mountPath"], "ro" if m.get("readOnly") else "rw")
                for m in container["volumeMounts"]
            ],
        )
        return stack.enter_context(pod)

    return start


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("*.log"))


def assert_probes_pass(objects, role, folder):
    [container] = pods(objects)[role]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    wait_for(lambda: all(map(is_listening, ports.values())), lambda: logs(folder))
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        target = container[probe]["httpGet"]
        assert http_get(ports[target["port"]], target["path"])


def test_a_replica_picks_up_what_another_was_told(folder, objects, start_pod):
    def ask(host, port, command, headers=""):
        with socket.create_connection((host, port), 60, (GATEWAY, 0)) as sock:
            sock.sendall(request(command, HAM, headers))
            return read_to_end(sock)

    one, other = "127.0.0.1", "127.0.0.2"
    replicas = [start_pod("replica", host) for host in (one, other)]
    wait_for(lambda: logs(folder).count('"ready"') == 2, lambda: logs(folder))
    assert_probes_pass(objects, "replica", folder)

    before, lesson = ask(one, 7830, "CHECK"), "Message-class: spam\r\nSet: local\r\n"
    assert b"Spam: False" in before
    assert b"DidSet" not in ask(other, 7830, "TELL", lesson)
    assert b"DidSet" in ask(other, 7831, "TELL", lesson), logs(folder)
    wait_for(lambda: ask(one, 7830, "CHECK") == ask(other, 7830, "CHECK") != before)
    assert [replica.stop() for replica in replicas] == [0, 0]
    assert all(map(json.loads, logs(folder).splitlines()))
    assert "has no effect" not in logs(folder) and PASSWORD not in logs(folder)


def test_the_console_passes_its_probes(folder, objects, start_pod):
    console = start_pod("console", "127.0.0.1")
    assert_probes_pass(objects, "console", folder)
    assert console.stop() == 0

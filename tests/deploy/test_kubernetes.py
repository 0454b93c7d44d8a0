"""A real API server admits the manifests, and their containers work together."""

import json
import socket
import subprocess

import pytest
import yaml

from servers.base import ROOT, free_port, program, running, wait_for
from servers.certificates import certificate
from servers.client import read_to_end
from servers.containers import GATEWAY, private_network
from servers.mail import HAM
from servers.postsift import http_get
from servers.spamd import request

MANIFESTS = ROOT / "deploy/kubernetes"


@pytest.fixture(scope="module")
def objects():
    rendered = subprocess.check_output([program("kubectl"), "kustomize", MANIFESTS])
    return list(yaml.safe_load_all(rendered))


def pod(objects, kind):
    return next(o["spec"]["template"] for o in objects if o["kind"] == kind)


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
    pods = {"learner": pod(objects, "StatefulSet"), "replica": pod(objects, "Deployment")}

    def picked(item):
        spec = item["spec"]
        selector = spec.get("selector") or spec["podSelector"]
        labels = selector.get("matchLabels", selector).items()
        roles = [role for role, p in pods.items() if labels <= p["metadata"]["labels"].items()]
        named = [p["targetPort"] for p in spec.get("ports", ())]
        named += [p["port"] for rule in spec.get("ingress", ()) for p in rule["ports"]]
        for role in roles:
            assert set(named) <= {p["name"] for p in pods[role]["spec"]["containers"][0]["ports"]}
        return " ".join(roles)

    kinds = ("Service", "PodDisruptionBudget", "NetworkPolicy")
    assert {
        (o["kind"], o["metadata"]["name"]): picked(o) for o in objects if o["kind"] in kinds
    } == {
        ("Service", "postsift"): "replica",
        ("Service", "postsift-learner"): "learner",
        ("PodDisruptionBudget", "postsift"): "replica",
        ("NetworkPolicy", "metrics-only"): "learner replica",
        ("NetworkPolicy", "scan"): "replica",
        ("NetworkPolicy", "teach"): "learner",
    }


def test_a_replica_picks_up_what_the_learner_was_told(stack, folder, image, objects):
    stack.enter_context(private_network())
    replica, learner = (pod(objects, kind)["spec"] for kind in ("Deployment", "StatefulSet"))
    for name in ("state", "model", "tmp"):  # as fsGroup leaves them
        subprocess.run(["install", "-d", "-g", "10025", "-m", "2775", folder / name], check=True)

    def settings(container, host):
        """All pods share one network here, so each listens on an address of its own."""
        variables = {"POSTSIFT_METRICS": "0.0.0.0:9785"}
        variables |= {v["name"]: v["value"] for v in container.get("env", ())}
        return {
            "environment": {k: v.replace("0.0.0.0:", f"{host}:") for k, v in variables.items()},
            "mounts": [
                (folder / m["name"], m["mountPath"], "ro" if m.get("readOnly") else "rw")
                for m in container["volumeMounts"]
            ],
        }

    def start(container, host):
        log, args = folder / f"{container['name']}.log", container.get("args")
        return stack.enter_context(image.serving(log, args, **settings(container, host)))

    def logs():
        return "".join(path.read_text() for path in folder.glob("*.log"))

    def ask(host, command, headers=""):
        with socket.create_connection((host, 7830), 60, (GATEWAY, 0)) as sock:
            sock.sendall(request(command, HAM, headers))
            return read_to_end(sock)

    processes = [start(container, "127.0.0.2") for container in learner["containers"]]
    wait_for((folder / "model/site.model").exists, logs)
    [init], [container] = replica["initContainers"], replica["containers"]
    assert image.run(init["command"], **settings(init, "127.0.0.1")).returncode == 0
    processes.append(start(container, "127.0.0.1"))
    wait_for(lambda: logs().count('"ready"') == 2, logs)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert http_get(9785, container[probe]["httpGet"]["path"]) == "OK\n"

    before = ask("127.0.0.1", "CHECK")
    assert b"Spam: False" in before
    assert b"DidSet" in ask("127.0.0.2", "TELL", "Message-class: spam\r\nSet: local\r\n"), logs()
    wait_for(lambda: ask("127.0.0.1", "CHECK") == ask("127.0.0.2", "CHECK") != before, logs)
    assert [process.stop() for process in processes] == [0, 0, 0]
    assert all(map(json.loads, (folder / "postsift.log").read_text().splitlines()))

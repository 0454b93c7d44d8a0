"""Two replicas behind a real HAProxy lose no mail when one is killed under load."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.chaos.ledger import FAILURES, Ledger
from bench.chaos.mail import Mix
from bench.chaos.site import QUICK_RETRIES, empty_queue
from servers.base import ROOT, deployed, program, running
from servers.containers import private_network
from servers.postfix import postfix
from servers.postsift import as_command

MESSAGES = 400
SENDERS = 8
MTA, *REPLICAS = "192.0.2.10", "192.0.2.11", "192.0.2.12"
FLAGS = re.search(r"postsift serve ([^`]*)", (ROOT / "docs/setup/kubernetes.md").read_text())[1]


@pytest.mark.parametrize("frontend", ["smtp", "milter"])
def test_one_replica_is_killed(stack, folder, frontend):
    haproxy = program("haproxy")
    stack.enter_context(private_network(MTA))
    if frontend == "milter":
        site = postfix(QUICK_RETRIES + deployed("postfix/milter.main.cf"))
    else:
        moves = {"127.0.0.1:10026": f"{MTA}:10026", "127.0.0.0/8": "192.0.2.0/24"}
        site = postfix(QUICK_RETRIES, deployed("postfix/after-queue.master.cf", moves))
    mta, replicas = stack.enter_context(site), []
    for host in REPLICAS:
        (folder / host).mkdir()
        flags = FLAGS.replace(REPLICAS[0], host).replace("\\\n", "").split()
        replica = as_command(folder / host, "--workers=1", *flags, start_new_session=True)
        replicas.append(stack.enter_context(replica))
    command = [haproxy, "-f", ROOT / "deploy/haproxy/haproxy.cfg"]
    stack.enter_context(running(command, folder / "log", 10027))

    ledger, (victim, survivor) = Ledger(mta.sink, Mix(held_every=0)), replicas
    with ThreadPoolExecutor(SENDERS) as senders:
        sending = senders.map(lambda number: ledger.send(mta.port, number), range(MESSAGES))
        victim.logged(count=30)
        survivor.logged()
        os.killpg(victim.process.pid, signal.SIGKILL)
        before = len(survivor.events("message"))
        list(sending)
    empty_queue(mta)

    # Postfix warns of this for each message whose dot had gone out to the victim.
    in_doubt = re.findall(r"while sending end of data -- message may be sent more", mta.log())
    outcomes = ledger.outcomes()
    duplicates = outcomes.pop("avoidable duplicates")
    assert len(duplicates) <= len(in_doubt)
    assert not any(outcomes.get(failure) for failure in FAILURES), outcomes
    assert len(outcomes["delivered at once"]) == MESSAGES
    assert len(survivor.events("message")) > before

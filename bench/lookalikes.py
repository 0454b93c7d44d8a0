"""Count how often honest domains and display names are taken for imitations."""

import argparse
import contextlib
import random
import re
import time
import tracemalloc
from pathlib import Path

import filterlib
from bench import mail
from filterlib.features.evidence import FREE_MAIL, site
from filterlib.lookalikes.domains import DomainIndex
from filterlib.lookalikes.names import ProtectedNames
from filterlib.reading.headers import Mailbox
from postsift.cli import display

INDEXED, LARGE_INDEX = 5000, 100_000


def domain_row(title: str, hosts: list[str], show: bool) -> list[str]:
    """Index up to half of the registered domains, and look up the hosts under the rest."""
    sites = sorted({site(host) for host in hosts})
    known = set(random.sample(sites, min(INDEXED, len(sites) // 2)))
    others = [host for host in hosts if site(host) not in known and site(host)[0] not in FREE_MAIL]
    row = [title, f"{len(known):,}", f"{len(others):,}"]
    for strict in True, False:
        index = DomainIndex(map(".".join, sorted(known)), strict)
        matches = [(host, found) for host in others if (found := index.imitated(host))]
        row.append(str(len(matches)))
        if show:
            print(title, f"{strict=}", matches)
    return row


def name_matches(senders: set[Mailbox], show: bool) -> str:
    """Protect every display name, and count the pairs that match with no address in common.

    Pairs where one has all the other's words are left out.
    Many of the rest are still one person."""
    addresses: dict[str, set[str]] = {}
    for sender in senders:
        with contextlib.suppress(ValueError):
            ProtectedNames({sender.name: ()})
            addresses.setdefault(sender.name, set()).add(sender.address.lower())
    protected = ProtectedNames(addresses)
    words = {sender.name: set(re.findall(r"\w\w+", sender.name.lower())) for sender in senders}
    start = time.process_time()
    pairs = {
        tuple(sorted((sender.name, name)))
        for sender in senders
        for name in protected.claimed(sender.name)
        if sender.address.lower() not in addresses[name]
        and not (words[name] <= words[sender.name] or words[sender.name] <= words[name])
    }
    each = (time.process_time() - start) / len(senders)
    if show:
        print(sorted(pairs))
    return (
        f"{len(addresses):,} names protected, {len(senders):,} senders of ham: "
        f"{len(pairs)} matches between different spellings, {each * 1e6:.0f} µs to check one"
    )


def cost(domains: list[str]) -> str:
    labels = [site(domain)[0] for domain in domains]
    many = [f"{random.choice(labels)}{random.choice(labels)[:4]}.com" for _ in range(LARGE_INDEX)]
    start = time.process_time()
    index = DomainIndex(many, strict=True)
    built = time.process_time()
    for domain in domains:
        index.imitated(domain)
    each = (time.process_time() - built) / len(domains)
    tracemalloc.start()
    index = DomainIndex(many, strict=True)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (
        f"{LARGE_INDEX:,} domains: {built - start:.1f} s to index, {size / 1e6:.0f} MB, "
        f"{each * 1e6:.0f} µs to look one up"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path, help="a folder with popular.txt and the other lists")
    parser.add_argument("--corpus", type=Path, default=mail.TRAIN)
    parser.add_argument("--seed", type=int, default=0, help="chooses the domains to index")
    parser.add_argument("--show", action="store_true", help="print each match")
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    senders = {
        filterlib.read(one.raw).sender for one in mail.load(arguments.corpus) if not one.spam
    }
    hosts = {
        name: (arguments.lists / f"{name}.txt").read_text().split()
        for name in ("popular", "banks", "universities")
    }
    hosts["senders of ham"] = sorted({sender.domain for sender in senders if sender.domain})
    hosts["all"] = sorted(set().union(*hosts.values()))
    rows = [domain_row(title, group, arguments.show) for title, group in hosts.items()]
    headings = ("Domains", ">Indexed", ">Looked up", ">Matched, strict", ">Matched, loose")
    display.console().print(display.table("False matches", headings, rows))
    print(cost(hosts["all"]))
    print(name_matches(senders, arguments.show))


if __name__ == "__main__":
    main()

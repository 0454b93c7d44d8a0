"""Check the resolver, and try the test entries of each DNS list."""

import asyncio

from postsift.config.schema import Config
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.scan.lookups import Dns
from postsift.senders.answers import Query
from postsift.senders.dns_lists import probe
from postsift.senders.lookups import Lookups

# Any answer will do, even that there is no such name.
_QUERY = Query("_dmarc.example.org", "TXT")


def check(config: Config) -> list[Diagnosis]:
    return asyncio.run(_check(config))


async def _check(config: Config) -> list[Diagnosis]:
    errors: list[str] = []
    resolver, lookups = Dns(config.resolver, errors.append).resolver, Lookups()
    await lookups.fetch(resolver, [_QUERY])
    if lookups[_QUERY].failed:
        remedy = "Start a caching resolver such as unbound. Until then no sender is verified."
        return [Diagnosis(Level.FAIL, f"resolver: {errors[-1]}", remedy)]
    found = [Diagnosis(Level.OK, "the resolver answers")]
    zones = [one.zone for one in config.policy.dns_lists]
    problems = await asyncio.gather(*[probe(zone, resolver) for zone in zones])
    for zone, problem in zip(zones, problems, strict=True):
        name = f"DNS list {zone.public_name}"
        if problem:
            remedy = "Check its zone and kind, and use a resolver of your own, not a public one."
            found.append(Diagnosis(Level.FAIL, f"{name}: {problem}", remedy))
        else:
            found.append(Diagnosis(Level.OK, f"{name} answers its test entries rightly"))
    return found

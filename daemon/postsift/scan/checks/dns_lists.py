"""Give points if the client, the sender or a link is on one of the site's DNS lists."""

from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

_SYMBOLS = {
    "client": Symbol.CLIENT_LISTED,
    "sender": Symbol.SENDER_LISTED,
    "link": Symbol.LINK_LISTED,
}


def check(mail: Mail) -> list[Finding]:
    if not mail.list_lookups:
        return []
    lists = {one.zone: one for one in mail.policy.dns_lists}
    found: dict[object, Finding] = {}
    for zone, where in mail.list_lookups.listings():
        finding = mail.policy.finding(_SYMBOLS[where], zone.public_name)
        _, name, points = lists[zone]
        if points is not None:
            finding = finding._replace(points=points, tag_only=False)
        # A list counts once, even if it has both the sender and a link.
        found.setdefault(zone, finding._replace(name=name or finding.name))
    return [*found.values()]

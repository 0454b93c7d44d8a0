"""Find the settings that can have no effect with the listeners that are open.

They do not stop start-up, because one file may serve several hosts, each with its own listeners."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from postsift.address import EVERYWHERE, LOOPBACK
from postsift.config.schema import Config, Listener, ListenerKind, PassClient
from postsift.envelope import is_top_level_domain
from postsift.policy import Policy


class IdleSetting(NamedTuple):
    name: str
    reason: str  # why it does nothing
    remedy: str


def find(config: Config) -> Iterator[IdleSetting]:
    listeners = config.mail_listeners
    yield from _of_policy(config.policy, listeners)
    yield from _of_state(config, listeners)
    yield from _of_senders(config, listeners)
    yield from _of_quarantine(config, listeners)
    for listener in config.listeners:
        yield from _of_listener(listener)


def _of_policy(policy: Policy, listeners: Sequence[Listener]) -> Iterator[IdleSetting]:
    refusing = [listener for listener in listeners if listener.can_refuse]
    if policy.has_reject_at and not refusing:
        yield IdleSetting(
            "reject_at",
            "no listener can refuse mail, so it is only tagged",
            "Use a milter or a before-queue filter, or let the MTA refuse by the score.",
        )
    if policy.quarantine and not any(listener.kind is ListenerKind.MILTER for listener in refusing):
        yield IdleSetting(
            "quarantine", "only a milter without tag_only can hold mail", "Use a milter."
        )
    elif policy.quarantine and not (policy.has_reject_at or policy.lists.denied):
        yield IdleSetting(
            "quarantine",
            "it holds what would be refused, and nothing would be",
            "Set reject_at to the score from which mail is held.",
        )
    if (policy.outgoing or policy.recipients_per_hour) and not any(map(_sees_logins, listeners)):
        yield IdleSetting(
            "policy.outgoing",
            "no listener is told who has logged in",
            "Add a milter to the MTA's submission service.",
        )
    elif policy.scan_authenticated and not any(map(_sees_logins, listeners)):
        yield IdleSetting(
            "scan_authenticated",
            "no listener is told who has logged in, so all mail is scanned anyway",
            "Remove it.",
        )
    for name in policy.recipients:
        if "." not in name and "@" not in name and not is_top_level_domain(name):
            yield IdleSetting(
                f"policy.recipients.{name}",
                "no recipient has that domain",
                "Write a whole address or a domain.",
            )
    if not policy.verifier and any(listener.after_verifier for listener in listeners):
        yield IdleSetting("after_verifier", "policy.verifier is not set", "Set it, or remove both.")


def _of_senders(config: Config, listeners: Sequence[Listener]) -> Iterator[IdleSetting]:
    policy = config.policy
    for name, value in ("dns_lists", policy.dns_lists), ("arc_sealers", policy.arc_sealers):
        if value and not config.resolver:
            yield IdleSetting(name, "there is no resolver", "Give one with --resolver ADDR.")
    can_hold = config.has_quarantine and any(listener.can_hold for listener in listeners)
    if policy.refuse_files and not can_hold and not any(one.can_refuse for one in listeners):
        yield IdleSetting(
            "refuse_files",
            "no listener can refuse mail, so it is only tagged",
            "Use a milter or a before-queue filter, or set release_to so that it is held.",
        )
    has_milter = any(one.kind is ListenerKind.MILTER and one.can_refuse for one in listeners)
    if policy.hold_files and not can_hold and not has_milter:
        yield IdleSetting(
            "hold_files",
            "there is no quarantine, so mail is only tagged",
            "Set state and release_to.",
        )


def _of_quarantine(config: Config, listeners: Sequence[Listener]) -> Iterator[IdleSetting]:
    if not config.policy.has_hold_at:
        return
    if not any(listener.can_hold for listener in listeners):
        yield IdleSetting(
            "hold_at", "no listener can hold mail, so it is only tagged", "Use a milter or a proxy."
        )
    elif not config.release_to:
        yield IdleSetting(
            "releasing held mail", "release_to is not set", "Set it to an SMTP port of the MTA."
        )


def _sees_logins(listener: Listener) -> bool:
    takes_xclient = listener.network_facing and listener.pass_client is not PassClient.NONE
    return listener.kind is ListenerKind.MILTER or bool(takes_xclient and listener.trusted_peers)


def _of_state(config: Config, listeners: Sequence[Listener]) -> Iterator[IdleSetting]:
    if config.state:
        if config.reply_days not in (0, Config.reply_days) and not any(
            map(_sees_logins, listeners)
        ):
            yield IdleSetting(
                "reply_days",
                "no listener sees our own users' mail",
                "Add a milter to the MTA's submission service.",
            )
        return
    changed = {
        "history_days": config.history_days not in (0, Config.history_days),
        "reply_days": config.reply_days not in (0, Config.reply_days),
        "subject_days": bool(config.subject_days),
        "flagged_days": bool(config.flagged_days),
        "accepted_days": bool(config.accepted_days),
        "tell_peers": any(listener.tell_peers for listener in listeners),
        # A published model has users' corrections too.
        "alias_files": any(config.policy.aliases) and not config.model,
    }
    for name in filter(changed.get, changed):
        yield IdleSetting(name, "there is no state folder", "Give one with --state DIR.")


def _of_listener(listener: Listener) -> Iterator[IdleSetting]:
    if listener.listen.path and listener.peers is not LOOPBACK and listener.peers is not EVERYWHERE:
        yield IdleSetting(
            f"peers of the {listener}",
            "a Unix socket has no peer addresses",
            "Use socket_owner and socket_mode to say who may connect.",
        )
    if not listener.listen.path and listener.socket_mode != Listener._field_defaults["socket_mode"]:
        yield IdleSetting(
            f"socket_mode of the {listener}",
            "a TCP port has no mode",
            "Use peers to say who may connect.",
        )
    for network in () if listener.listen.path else listener.tell_peers or ():
        if not any(
            peer.version == network.version and peer.overlaps(network) for peer in listener.peers
        ):
            yield IdleSetting(
                f"{network} in tell_peers",
                f"it may not connect to the {listener}",
                "Add it to peers.",
            )
    if listener.after_verifier and (listener.network_facing or listener.before_queue):
        yield IdleSetting(
            f"after_verifier of the {listener}",
            "it takes mail before the queue, where no verifier can have run",
            "Remove it.",
        )

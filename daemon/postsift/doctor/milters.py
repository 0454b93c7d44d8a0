"""Check the order of the local Postfix's milters, and what Postfix does while postsift is down."""

from collections.abc import Iterator

from postsift.config.schema import Config, Listener
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.doctor.postconf import (
    RESTRICTIONS,
    Milter,
    Postfix,
    Service,
    Settings,
    endpoints,
    milters,
    words,
)

SUBMISSION_PORTS = (465, 587)

# The default actions with which Postfix takes a message that the milter has not seen.
_ACCEPTING = ("accept", "quarantine")
_OWN_USERS = {"permit_sasl_authenticated", "permit_mynetworks", "permit_tls_clientcerts"}
_USE_OUR_LINES = "Use the two main.cf lines of docs/setup/postfix.md"


def check(listener: Listener, config: Config, postfix: Postfix) -> Iterator[Diagnosis]:
    has_verifier = bool(config.policy.verifier)
    for service in postfix.services:
        chain = _up_to(listener, milters(service.settings))
        if not chain:
            continue
        yield from _check_outage(service, chain[-1])
        is_scanned = config.policy.scan_authenticated or not _permits_only_own_users(
            service.settings
        )
        if has_verifier and is_scanned:
            yield from _check_verifier(f"smtpd_milters of Postfix's service {service.name}", chain)
    if has_verifier and (chain := _up_to(listener, milters(postfix.main, "non_smtpd_milters"))):
        yield from _check_verifier("Postfix's non_smtpd_milters", chain)


def _up_to(listener: Listener, chain: list[Milter]) -> list[Milter]:
    """The milters up to and including postsift. Empty if postsift is not among them."""
    return next((chain[: i + 1] for i, milter in enumerate(chain) if milter.is_at(listener)), [])


def _permits_only_own_users(settings: Settings) -> bool:
    """Whether some list of restrictions reaches `reject` having permitted only our own users."""
    for name in RESTRICTIONS:
        rules = words(settings[name])
        if "reject" in rules and all(
            rule in _OWN_USERS or rule.startswith("reject_")
            for rule in rules[: rules.index("reject")]
        ):
            return True
    return False


def _check_outage(service: Service, ours: Milter) -> Iterator[Diagnosis]:
    text = f"while postsift is down, Postfix's service {service.name} "
    is_closed = _permits_only_own_users(service.settings)
    is_submission = any(address.port in SUBMISSION_PORTS for address in endpoints(service.name))
    if ours.default_action == "reject":
        yield Diagnosis(Level.FAIL, text + "bounces all mail", f"{_USE_OUR_LINES}.")
    elif ours.default_action == "accept" and not is_closed:
        remedy = f"{_USE_OUR_LINES}, and set milter_macro_daemon_name=ORIGINATING only on services "
        remedy += "that have smtpd_relay_restrictions=permit_sasl_authenticated,reject."
        yield Diagnosis(Level.WARN, text + "takes strangers' mail unscanned", remedy)
    elif ours.default_action != "accept" and (is_closed or is_submission):
        remedy = f"{_USE_OUR_LINES}, and run: "
        remedy += f"postconf -P {service.entry}/milter_macro_daemon_name=ORIGINATING"
        yield Diagnosis(Level.WARN, text + "does not let your own users send", remedy)
    else:
        outcome = {"accept": "lets your own users send", "quarantine": "holds mail"}
        yield Diagnosis(Level.OK, text + outcome.get(ours.default_action, "defers mail"))


def _check_verifier(place: str, chain: list[Milter]) -> Iterator[Diagnosis]:
    """postsift trusts the top Authentication-Results field, so no mail may skip the verifier."""
    earlier = chain[:-1]
    skipped = [milter.name for milter in earlier if milter.default_action in _ACCEPTING]
    risk = "so a sender can forge the Authentication-Results header that postsift believes"
    remedy = "List the verifier before postsift, as { ADDRESS, default_action=shutdown }."
    if not earlier:
        text = f"verifier: no milter comes before postsift in {place}, {risk}"
        yield Diagnosis(Level.FAIL, text, remedy)
    elif skipped:
        text = f"verifier: in {place}, mail is accepted while {' or '.join(skipped)} is down"
        if len(skipped) == len(earlier):
            yield Diagnosis(Level.FAIL, f"{text}, {risk}", remedy)
        else:  # Postfix's settings do not say which milter is the verifier.
            yield Diagnosis(Level.WARN, f"{text}, which is unsafe if that is the verifier", remedy)
    else:
        yield Diagnosis(
            Level.OK, f"verifier: in {place}, no mail skips the milters before postsift"
        )

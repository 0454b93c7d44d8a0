"""List the checks. Each is a module here with a function `check(mail)` that returns findings.

No check waits. What they need from DNS is fetched before they run, by `scan/lookups.py`."""

from collections.abc import Callable, Iterable
from importlib import import_module

from postsift.scan.mail import Mail
from postsift.verdict import Finding

Check = Callable[[Mail], Iterable[Finding]]

# The modules, in the order in which they run. A final finding skips those that follow.
_MODULES = (
    "lists",
    "limits",
    "files",
    "gtube",
    "classifier",
    "signs",
    "senders",
    "dns_lists",
    "impersonation",
    "correspondents",
    "rules",
)

CHECKS: tuple[Check, ...] = tuple(import_module(f"{__name__}.{name}").check for name in _MODULES)

"""Run a command under the seccomp filters that systemd makes of a unit: confine.py UNIT COMMAND...

They are those of SystemCallFilter, RestrictAddressFamilies and MemoryDenyWriteExecute."""

import ctypes
import errno
import mmap
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

# From seccomp.h
ALLOW, ERRNO, MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7
MAX_FAMILY = 63

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def load(default, rules):
    """Each rule is an action, a call, and optionally (argument, mask, value) to match."""
    context = ctypes.c_void_p(seccomp.seccomp_init(default))
    for action, name, *match in rules:
        if (call := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            tests = [Comparison(at, MASKED_EQUAL, mask, value) for at, mask, value in match]
            array = (Comparison * len(tests))(*tests)
            assert seccomp.seccomp_rule_add_array(context, action, call, len(tests), array) == 0
    assert seccomp.seccomp_load(context) == 0


def allowed_calls(unit):
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    groups = {
        name: re.findall(r"(?m)^ +([\w@-]+)$", members)
        for name, members in re.findall(r"(?m)^(@\S+)\n((?: .*\n)+)", listing)
    }

    def calls(names):
        return {call for one in names for call in (calls(groups[one]) if "@" in one else [one])}

    allowed = calls(["@default"])
    for denies, names in re.findall(r"(?m)^SystemCallFilter=(~?)(.*)", unit):
        allowed = allowed - calls(names.split()) if denies else allowed | calls(names.split())
    return allowed


def main(path, *command):
    unit = Path(path).read_text()
    calls = allowed_calls(unit)
    names = re.search(r"(?m)^RestrictAddressFamilies=(.*)", unit)[1].split()
    others = set(range(MAX_FAMILY + 1)) - {getattr(socket, name) for name in names}
    rules = [(ERRNO | errno.EAFNOSUPPORT, "socket", (0, MAX_FAMILY, one)) for one in others]
    if "\nMemoryDenyWriteExecute=yes" in unit:
        for call, bits in ("mmap", mmap.PROT_WRITE | mmap.PROT_EXEC), ("mprotect", mmap.PROT_EXEC):
            rules.append((ERRNO | errno.EPERM, call, (2, bits, bits)))
    load(ALLOW, rules)
    load(ERRNO | errno.EPERM, [(ALLOW, call) for call in calls])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])

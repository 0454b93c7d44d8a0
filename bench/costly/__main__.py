"""`make costly`: scan each costly message, and compare its CPU time with the promised bound."""

import argparse
import gc
import runpy
import sys
import tracemalloc
from collections.abc import Callable, Iterable

from bench import mail
from bench.costly import containers, files, messages
from bench.costly.bound import MIB, milliseconds, share_of_bound
from postsift.cli import display

SIZES = (64 * 1024, 256 * 1024, MIB, 10 * MIB)
REFERENCE = mail.ROOT / "../shared/cases/costly.py"


def cases() -> dict[str, Callable[[int], bytes]]:
    found = messages.CASES | containers.CASES | files.CASES
    if REFERENCE.exists():
        names, module = "selectors restyling styles dashes headers", runpy.run_path(str(REFERENCE))
        found |= {f"reference: {name}": module[name] for name in names.split()}
    return found


def megabytes_kept(builders: Iterable[Callable[[int], bytes]]) -> float:
    """The Python objects that are still alive after a message of each kind has been scanned."""
    tracemalloc.start()
    for build in builders:
        mail.score(build(SIZES[1]))
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.costly", description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run; by default all")
    names = parser.parse_args().names
    mail.warm_up()
    chosen = {name: build for name, build in cases().items() if name in names or not names}
    kept, rows = megabytes_kept(chosen.values()), []
    for name, build in chosen.items():
        shares, cells = [], []
        for raw in map(build, SIZES):
            taken = milliseconds(raw, 3)
            shares.append(share_of_bound(raw, taken))
            cells.append(f"{taken:.0f}")
        rows.append((max(shares), (name, *cells, f"{max(shares):.0%}")))
    rows.sort()
    headings = ("Case", *(f">{size // 1024:,} KiB" for size in SIZES), ">Of the bound")
    display.console().print(display.table("CPU, ms", headings, [row for _, row in rows]))
    print(f"{len(rows)} cases left {kept:.1f} MB in caches.")
    return int(rows[-1][0] > 1)


sys.exit(main())

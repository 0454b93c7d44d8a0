"""Write the figures and the chart into docs/internals/speed.md."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil
from matplotlib import rc_context
from matplotlib.figure import Figure as Chart

from bench.mail import ROOT
from bench.speed import figures, servers

PAGE, CHART = ROOT / "docs/internals/speed.md", ROOT / "docs/internals/speed.svg"

_COLOURS = ("#0b5394", "#3d85c6", "#9fc5e8", "#e69138", "#999999")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["--:" if heading.startswith(">") else "---" for heading in headings]
    lines = [[heading.lstrip(">") for heading in headings], rule, *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    query = ["dpkg-query", "-W", "-f=${Package} ${source:Upstream-Version}\n"]
    peers = subprocess.check_output([*query, "rspamd", "spamd", "bogofilter"], text=True)
    return (
        f"Measured on {len(os.sched_getaffinity(0))} CPUs "
        f"({model[1] if model else platform.machine()}) with "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB of memory and Python "
        f"{platform.python_version()},\nbeside Debian's {', '.join(peers.splitlines())}.\n"
        f"The load average over the last five minutes of the run was {os.getloadavg()[1]:.1f}.\n"
    )


def _draw(standings: servers.Standings) -> None:
    chart = Chart(figsize=(8, 8), layout="constrained")
    axes = chart.subplots()
    kinds = [*standings.results]
    for place, server in enumerate(standings.results[kinds[0]]):
        ratios = [standings.ratio(kind, server) for kind in kinds]
        rows = [row + (place - 2) / 6 for row in range(len(kinds))]
        bars = axes.barh(rows, ratios, 1 / 6, label=server, color=_COLOURS[place])
        axes.bar_label(bars, [f"{figures.number(r)}×" for r in ratios], padding=3, fontsize=8)
    axes.set_yticks(range(len(kinds)), kinds)
    axes.invert_yaxis()
    axes.set_xlabel("Messages per CPU-second, as a multiple of Rspamd's")
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        chart.savefig(CHART, metadata={"Date": None, "Creator": None})


def write(found: Sequence[figures.Figure], standings: servers.Standings) -> None:
    """Replace what lies between each pair of markers. The prose stays."""
    sections = {
        "machine": _machine(),
        "targets": _table(figures.HEADINGS, [figure.cells for figure in found]),
        "classes": _table(servers.HEADINGS, standings.rows),
    }
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    PAGE.write_text(marked.sub(lambda m: f"{m[1]}\n{sections[m[2]]}\n{m[3]}", PAGE.read_text()))
    _draw(standings)

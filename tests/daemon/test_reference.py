"""The reference pages list exactly what the code has."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from postsift.config import options
from postsift.config.schema import Limits, ListenerKind
from postsift.errors import UsageError
from postsift.symbols import Symbol
from postsift.telemetry.metrics import Fault, Undelivered
from postsift.verdict import Action
from servers.base import ROOT
from servers.postsift import http_get, load


def table(page, heading, after=""):
    """The rows of the first table whose first column has this heading."""
    text = (ROOT / "docs/running" / page).read_text()
    found = re.search(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text[text.index(after) :])
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in found[1].splitlines()]


def names(cell):
    return re.findall(r"`\[*([\w-]+)", cell)


def listed(rows):
    return {name for row in rows for name in names(row[0])}


def accepted_keys(folder, header):
    """The complaint about an unknown key lists the known ones."""
    with pytest.raises(UsageError, match="the keys here are") as complaint:
        load(folder, f"{header}\nzzzz = 1")
    return set(str(complaint.value).partition("the keys here are ")[2].split(", "))


def test_flags():
    flags = {"--" + name.replace("_", "-") for name in options.COMMON | options.SERVING}
    assert listed(table("configuration.md", "Flag")) == flags


def test_top_level_keys(tmp_path):
    shown = listed(table("configuration.md", "Key", "## Top level"))
    assert shown | {"limits", *ListenerKind} == accepted_keys(tmp_path, "")


@pytest.mark.parametrize("kind", ListenerKind)
def test_listener_keys_and_the_kinds_that_take_them(tmp_path, kind):
    rows = table("configuration.md", "Key", "## Listeners")
    shown = listed(row for row in rows if row[1].startswith("all") or kind in row[1].lower())
    assert shown == accepted_keys(tmp_path, f"[[{kind}]]")


def test_limits_and_their_defaults(tmp_path):
    rows = table("configuration.md", "Key", "## Limits")
    shown = {names(row[0])[0]: row[1].replace(",", "") for row in rows}
    assert [*shown] == [*Limits._fields]
    assert (
        load(tmp_path, "\n".join(f'limits.{k} = "{v}"' for k, v in shown.items())).limits
        == Limits()
    )


def test_policy_keys(tmp_path):
    manual = (ROOT / "docs/running/policy.md").read_text()
    assert [key for key in accepted_keys(tmp_path, "[policy]") if key not in manual] == []


def test_the_built_in_checks_and_their_points():
    shown = {names(row[0])[0]: row[1] for row in table("rules.md", "Name")}
    assert shown == {
        name: "tags" if symbol.always_tags else f"{symbol.points:g}"
        for name, symbol in Symbol.__members__.items()
    }


def test_metrics_and_their_labels(proxy):
    exposition = http_get(proxy().address("metrics"), "/metrics")
    served = {
        family.name + "_total" * (family.type == "counter"): {*family.samples[0].labels} - {"le"}
        for family in text_string_to_metric_families(exposition)
        if family.name.startswith("postsift_")
    }
    assert {names(r[0])[0]: {*names(r[1])} for r in table("monitoring.md", "Metric")} == served


def test_actions_faults_and_events():
    assert listed(table("monitoring.md", "`action`")) == {*Action, *Undelivered}
    assert listed(table("monitoring.md", "`kind`")) == {*Fault}
    source = "".join(path.read_text() for path in (ROOT / "daemon").rglob("*.py"))
    assert listed(table("monitoring.md", "`event`")) == {
        *re.findall(r'log(?:\.line|\.write)?\(\s*"(\w+)"', source)
    }

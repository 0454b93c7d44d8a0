"""The manual's snippets are the files that the other tests run."""

import re

import pytest

from servers.base import ROOT, deployed
from servers.postsift import load

PAGES = ("postfix", "exim", "dovecot", "sidecar", "policy", "monitoring")
PAGES += ("senders", "rules", "quarantine")
PASTED = [ROOT / "deploy" / name for name in ("postfix", "exim", "dovecot", "sidecar", "opendkim")]
MANUAL = "".join(next(ROOT.glob(f"docs/*/{page}.md")).read_text() for page in PAGES)


def test_every_file_to_paste_is_shown_as_it_is():
    shown = dict(re.findall(r"\(\.\./\.\./deploy/(\S+)\):\n\n```\w*\n(.*?)```", MANUAL, re.DOTALL))
    files = [path for folder in PASTED for path in folder.rglob("*") if path.is_file()]
    names = [str(path.relative_to(ROOT / "deploy")) for path in files]
    assert shown == {name: deployed(name) for name in (*names, *shown)}


@pytest.mark.parametrize("toml", re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL), ids=len)
def test_every_example_of_settings_is_accepted(tmp_path, toml):
    assert load(tmp_path, toml, [] if "[[" in toml else ["--before-queue"]).listeners

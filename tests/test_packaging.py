"""An installed copy works outside the checkout, with its model and samples."""

import os
import subprocess
import sys
from itertools import takewhile

import pytest

from servers.base import ROOT, program, unavailable
from servers.postsift import COMMAND

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(autouse=True)
def quick_compiler(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")


def wheel_from_git(folder):
    """To install from a git URL, pip builds this same wheel. So one build tests both ways."""
    program("git")
    if not (ROOT / ".git").exists():
        unavailable("this copy is not a git checkout")
    url = f"git+{ROOT.as_uri()}"
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, url], check=True)
    return next(folder.glob("*.whl"))


def install(source, site, **environment):
    """Return a function that runs a command with this copy on the path."""
    command = [*PIP, "install", *OFFLINE, "--no-cache-dir", "--target", site, source]
    subprocess.run(command, check=True, env=os.environ | environment)

    def run(*command):
        paths = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(command, cwd=site.parent, env=paths, text=True, capture_output=True)
        return done.stdout + done.stderr

    where = "import filterlib, postsift; print(filterlib.__file__, postsift.__file__)"
    assert run(sys.executable, "-c", where).count(str(site)) == 2
    return run


def test_an_installed_copy_is_compiled_and_runs_the_demo(tmp_path):
    program("gcc")
    run = install(wheel_from_git(tmp_path), tmp_path / "site")
    assert "X-Spam-Flag: YES" in run(tmp_path / "site/bin/postsift", "demo")
    report = run(tmp_path / "site/bin/postsift", "doctor", "--spamd", "127.0.0.1:1")
    assert "loads" in report
    assert "gcc" not in report


def test_without_a_compiler_the_scores_are_the_same_and_the_remedy_is_named(tmp_path):
    site = tmp_path / "site"
    run = install(ROOT, site, CC="no-such-compiler")
    assert not [*site.rglob("*.so")]
    check = (
        "check",
        "--json",
        ROOT / "training/model-written/zh-trade",
        ROOT / "tests/released/0.1.0/mail",
    )
    check += (ROOT / "training/model-written/en-bulk",)
    assert run(site / "bin/postsift", *check) == subprocess.check_output(
        [*COMMAND, *check], text=True
    )
    assert "apt-get install gcc" in run(site / "bin/postsift", "doctor", "--spamd", "127.0.0.1:1")
    serve = [site / "bin/postsift", "serve", "--spamd", f"unix:{tmp_path}/s"]
    paths = os.environ | {"PYTHONPATH": str(site)}
    with subprocess.Popen(serve, env=paths, stderr=subprocess.PIPE, text=True) as daemon:
        log = "".join(takewhile(lambda line: "event=ready" not in line, daemon.stderr))
        daemon.terminate()
    assert "apt-get install gcc" in log

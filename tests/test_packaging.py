"""An installed copy works outside the checkout, with its model and samples."""

import os
import subprocess
import sys

import pytest

from servers.base import ROOT, program, unavailable

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    program("git")
    if not (ROOT / ".git").exists():
        unavailable("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, tmp_path):
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, source(tmp_path)], check=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    where = "import filterlib, postsift; print(filterlib.__file__, postsift.__file__)"
    assert run(sys.executable, "-c", where).count(str(site)) == 2
    assert "X-Spam-Flag: YES" in run(site / "bin/postsift", "demo")

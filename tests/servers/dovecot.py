"""Run a private Dovecot."""

import contextlib
import shutil

from servers.base import program, public_folder, running, wait_for

PASSWORD = "secret"

_SETTINGS = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = {protocol}
listen = 127.0.0.1
ssl = no
mail_location = maildir:~/mail:LAYOUT=fs
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
"""


@contextlib.contextmanager
def dovecot(protocol, users, settings):
    """Yield its folder. `settings` is given that folder, and returns more of the configuration."""
    command = program("dovecot", root=True)
    with public_folder() as folder:
        (folder / "home").mkdir()
        shutil.chown(folder / "home", 65534, 65534)
        lines = [f"{u}:{{PLAIN}}{PASSWORD}:65534:65534::{folder}/home/{u}::\n" for u in users]
        (folder / "users").write_text("".join(lines))
        common = _SETTINGS.format(folder=folder, protocol=protocol)
        (folder / "conf").write_text(common + settings(folder))
        with running([command, "-F", "-c", folder / "conf"], folder / "log"):
            wait_for((folder / "run/master.pid").exists, (folder / "log").read_text)
            yield folder

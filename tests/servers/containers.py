"""Build the images with buildah, and run them as an engine would, on a network of their own."""

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import signal
import ssl
import subprocess
from pathlib import Path

from servers.base import PATIENCE_SECONDS, ROOT, program, public_folder, running
from servers.disks import memory_disk

GATEWAY = "172.18.0.1"

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


@contextlib.contextmanager
def private_network(address=GATEWAY):
    """Move this thread, and all that it starts, to a network where nothing else lives.

    Every address of the /24 around `address` is this machine's there."""
    ip = program("ip", root=True)
    with Path("/proc/thread-self/ns/net").open() as home:
        assert _libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            _output(ip, "link", "set", "lo", "up")
            _output(ip, "address", "add", f"{address}/24", "dev", "lo")
            yield
        finally:
            assert _libc.setns(home.fileno(), _CLONE_NEWNET) == 0


def bootstrap(root, suite, packages=()):
    """Make a minimal Debian, unless an earlier run has. Its pip trusts what this Python trusts."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_name(f"{root.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests run in several processes at once.
        if not root.exists():
            partial = root.with_name(f"{root.name}.part")
            _debootstrap(partial, suite, packages)
            partial.rename(root)
    return root


def _debootstrap(root, suite, packages):
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    include = [f"--include={','.join(packages)}"] if packages else []
    _output(program("debootstrap", root=True), "--variant=minbase", *include, suite, root)
    for unwanted in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(root / unwanted)
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/trusted.pem")
    (root / "etc/pip.conf").write_text("[global]\ncert = /etc/trusted.pem\n")


@contextlib.contextmanager
def writable_copy(root):
    """Yield a view of a folder that can be changed, while the folder itself stays as it is."""
    with public_folder() as folder, memory_disk(folder / "disk", "1g") as disk:
        for name in "upper", "work", "root":
            (disk / name).mkdir()
        layers = f"lowerdir={root},upperdir={disk}/upper,workdir={disk}/work"
        _output(program("mount"), "-t", "overlay", "-o", layers, "overlay", disk / "root")
        yield disk / "root"  # It is unmounted with the disk.


class Builder:
    def __init__(self, folder):
        self._command = [program("buildah", root=True), "--root", folder / "images"]
        self._command += ["--runroot", folder / "run", "--storage-driver=vfs"]
        base = self.buildah("from", "scratch")
        self.buildah("add", base, bootstrap(ROOT / "build/debian", "bookworm"), "/")
        self.buildah("commit", "--rm", base, "base")

    def buildah(self, *arguments):
        isolation = {"BUILDAH_ISOLATION": "chroot"}
        return _output(*self._command, *arguments, env=os.environ | isolation)

    def build(self, name, context, dockerfile):
        flags = ["--format=docker", "--build-arg=BASE=localhost/base", "--pull-never"]
        flags.append("--build-arg=CFLAGS=-O0")  # It compiles three times as fast.
        self.buildah("build", *flags, "-t", name, "-f", Path(context, dockerfile), context)
        config = json.loads(self.buildah("inspect", "--type=image", name))["Docker"]["config"]
        return Image(Path(self.buildah("mount", self.buildah("from", name))), config)


class Image:
    def __init__(self, root, config):
        self.root = root
        self.config = config

    def _launch(self, argv, environment=(), mounts=(), read_only=True):
        """`mounts` holds (source, target, "ro" or "rw")."""
        script = [f"mount --bind {self.root} {self.root}", f"cd {self.root}"]
        for source, target, mode in mounts:
            script += [f"mkdir -p .{target}", f"mount --bind -o {mode} {source} .{target}"]
        script += ["mount -t proc proc proc", "mount --rbind /dev dev"]
        script += [f"mount -o remount,bind,ro {self.root}"] * read_only
        user = self.config["User"] or "0:0"
        script.append(f'exec {program("chroot")} --userspec={user} . /usr/bin/env -i "$@"')
        variables = [*self.config["Env"], *(f"{k}={v}" for k, v in dict(environment).items())]
        namespaces = [program("unshare"), "--mount", "--pid", "--fork", "--kill-child"]
        return [*namespaces, "sh", "-ec", "\n".join(script), "sh", *variables, *argv]

    def run(self, argv, environment=(), mounts=(), **options):
        command = self._launch(argv, environment, mounts)
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    def volume(self, folder, target):
        """As Docker fills a new volume: with what the image has at that place."""
        source = folder / target.strip("/").replace("/", "-")
        _output("cp", "-a", f"{self.root}{target}", source)
        return source, target, "rw"

    @contextlib.contextmanager
    def serving(self, log, args=None, **options):
        """The process's `stop` sends SIGTERM to the container's PID 1, and returns its status."""
        argv = [*(self.config["Entrypoint"] or ()), *(args or self.config["Cmd"])]
        with running(self._launch(argv, **options), log) as process:

            def stop(number=signal.SIGTERM):
                if process.poll() is None:
                    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
                    for first in children.read_text().split():
                        os.kill(int(first), number)
                return process.wait(PATIENCE_SECONDS)

            process.stop = stop
            try:
                yield process
            finally:
                stop(signal.SIGKILL)

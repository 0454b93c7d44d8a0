"""bogofilter with its default settings."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.mail import Labelled
from bench.peers.base import learned_folder, program


class Bogofilter:
    def __init__(self, training: Sequence[Labelled]) -> None:
        folder = learned_folder("bogofilter", training)
        # Add `-b` to read file names from standard input, or `-B` and the names.
        self.command = [program("bogofilter", "bogofilter"), "-C", "-d", str(folder)]
        if not (folder / "done").exists():
            for flag, spam in ("-n", False), ("-s", True):
                self._batch(flag, [message for message in training if message.spam == spam])
            (folder / "done").touch()

    def scores(self, mail: Sequence[Labelled]) -> list[float]:
        return [float(line.split()[-1]) for line in self._batch("-TT", mail).splitlines()]

    def _batch(self, flag: str, mail: Sequence[Labelled]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, str(number)) for number in range(len(mail))]
            for file, message in zip(files, mail, strict=True):
                file.write_bytes(message.raw)
            names = "".join(f"{file}\n" for file in files)
            run = subprocess.run(
                [*self.command, flag, "-b"], input=names, capture_output=True, text=True
            )
        if run.returncode > 2:  # 0, 1 and 2 are verdicts.
            raise RuntimeError(run.stderr)
        return run.stdout

"""The completion scripts, in real shells."""

import subprocess

import pytest

from servers.base import program
from servers.postsift import COMMAND

_BASH = """source ./_postsift; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
$(complete -p postsift | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${COMPREPLY[@]}" """
_ZSH = """zmodload zsh/zpty; zpty shell zsh -f -i
zpty -w shell 'fpath+=($PWD); autoload compinit; compinit -u -D; bindkey -e'
zpty -w shell "$1"$'\\t\\C-a'"print -r -- done\\$((1+1)) "
zpty -r shell line '*done2*'$'\\n'; print -r -- ${line##*done2}"""
ASK = {
    "bash": lambda line: ["-c", _BASH, "bash", line],
    "zsh": lambda line: ["-f", "-c", _ZSH, "zsh", line],
    "fish": lambda line: ["--no-config", "-c", f"source ./_postsift; complete -C '{line}'"],
}
COMPLETIONS = {
    "postsift doc": "doctor",
    "postsift serve --reject": "--reject-at",
    "postsift serve --config sit": "site.toml",
    "postsift check sit": "site.toml",
}


@pytest.mark.parametrize("shell", ASK)
def test_commands_flags_and_paths_are_completed(shell, tmp_path):
    path = program(shell)
    script = subprocess.check_output([*COMMAND, "completion", shell])
    (tmp_path / "_postsift").write_bytes(script)
    (tmp_path / "site.toml").touch()
    for line, word in COMPLETIONS.items():
        offered = subprocess.check_output([path, *ASK[shell](line)], cwd=tmp_path, timeout=60)
        assert word in offered.decode().split()

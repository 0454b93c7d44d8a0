"""Run one target under atheris: python -m fuzz TARGET [SECONDS] [--compiled]."""

import argparse
import importlib
import sys
from importlib import machinery
from pathlib import Path

import atheris

from fuzz import TARGETS

ROOT = Path(__file__).parents[1]


def prefer_sources() -> None:
    """Import a module's `.py` file even if it has been compiled: atheris sees only into Python."""
    loaders = (
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    )
    sys.path_hooks.insert(0, machinery.FileFinder.path_hook(*loaders))
    sys.path_importer_cache.clear()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("--compiled", action="store_true", help="run the compiled modules")
    args = parser.parse_args()
    if not args.compiled:
        prefer_sources()
    with atheris.instrument_imports(include=["filterlib", "postsift", "aiosmtpd"]):
        module = importlib.import_module(f"fuzz.{args.target}")

    corpus, finds = ROOT / "build/fuzz" / args.target, ROOT / "fuzz/finds"
    corpus.mkdir(parents=True, exist_ok=True)
    finds.mkdir(exist_ok=True)
    for number, seed in enumerate(module.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = corpus.with_suffix(".dict")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in module.WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))

    flags = {
        "max_total_time": args.seconds,
        "max_len": 8192,
        "len_control": 20,
        "timeout": 30,
        "rss_limit_mb": 4096,  # instrumented code grows by about 4 KB a run
        "dict": words,
        "artifact_prefix": f"{finds}/{args.target}-",
        "print_final_stats": 1,
    }
    with module.target() as check:
        atheris.Setup(["fuzz", *(f"-{k}={v}" for k, v in flags.items()), str(corpus)], check)
        atheris.Fuzz()


main()

"""Every fuzzer's seeds, and every input that a fuzzer has found, pass that fuzzer's checks."""

import importlib

import pytest

from fuzz import TARGETS
from servers.base import ROOT


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_finds(name):
    module = importlib.import_module(f"fuzz.{name}")
    finds = [path.read_bytes() for path in sorted(ROOT.glob(f"fuzz/finds/{name}-*"))]
    with module.target() as check:
        for data in (b"", *module.SEEDS, *finds):
            check(data)

"""What a program that uses the library can count on, whether or not it is compiled."""

import gc
import weakref

import numpy as np
import pytest

import filterlib

RAW = b"From: Ann <ann@example.com>\nSubject: Lunch\n\nSee https://example.org/menu"


@pytest.mark.parametrize("kind", [bytearray, np.bytes_])
def test_any_kind_of_bytes_is_read(kind):
    assert filterlib.read(kind(RAW)) == filterlib.read(RAW)


def test_a_model_is_freed_without_a_collection():
    """A worker seldom collects, and one array of a replaced model keeps its whole file mapped."""
    gc.disable()
    try:
        model = filterlib.load()
        model.classify(RAW)
        arrays = [*map(weakref.ref, (model.features.domains.entries, model.vocabulary.keys))]
        del model
        assert [array() is None for array in arrays] == [True, True]
    finally:
        gc.enable()

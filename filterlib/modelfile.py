"""Save and load a model: one uncompressed NumPy archive that holds data and no code."""

import functools
import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from filterlib.errors import ModelError
from filterlib.features import RECIPES, recipe_named, structure
from filterlib.features.domains import NO_DOMAINS, Domains
from filterlib.features.recipe import Floats, Keys, Recipe, Weights
from filterlib.learning.rarity import rarities
from filterlib.learning.site import Layer, Site
from filterlib.model import Model
from filterlib.vocabulary import Vocabulary

# Format 2 changed only how learning is stored, so a model without any is still written as 1.
FORMAT = 2
MAX_BYTES = 256 * 1024 * 1024
MAX_WINDOW_BLOCKS = 1000
SHIPPED = Path(__file__).parent / "default.model"

_TERM_ARRAYS = ("idf", "coefficients")
_STRUCTURE_ARRAYS = ("structure_mean", "structure_coefficients")


def save(model: Model, path: Path) -> None:
    """Replace `path` in one step, so that a reader never sees half a model."""
    header = {
        "format": FORMAT if model.site else 1,
        "recipe": model.recipe,
        "features": model.features.version,
        "segmenter": model.features.segmenter,
        "intercept": model.intercept,
        "window_blocks": model.window_blocks,
        "window_handicap": model.window_handicap,
        "learning_unit": model.learning_unit,
        "training": model.training,
    }
    arrays: dict[str, Any] = {
        name: getattr(model, name).astype("<f4") for name in _TERM_ARRAYS + _STRUCTURE_ARRAYS
    }
    arrays["keys"] = model.vocabulary.keys.astype("<u8")
    arrays["domains"] = model.features.domains.entries.astype("<u8")
    if model.site:
        arrays |= _site_arrays(model.site)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise ModelError(f"cannot write model {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def _site_arrays(site: Site) -> dict[str, Any]:
    """The layers lie end to end: the shared one, the reported one, then each user's."""
    layers = [site.shared, site.reported, *site.personal.values()]
    return {
        "layer_users": np.array([*site.personal], "<u8"),
        "layer_sizes": np.array([(len(one.keys), len(one.senders)) for one in layers], "<u8"),
        "layer_keys": np.concatenate([layer.keys for layer in layers]).astype("<u8"),
        "layer_weights": np.concatenate([layer.weights for layer in layers]).astype("<f4"),
        "layer_senders": np.array([key for one in layers for key in one.senders], "<u8"),
        "layer_sender_weights": np.array(
            [w for one in layers for w in one.senders.values()], "<f8"
        ),
    }


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Load a model file, by default the shipped one. Raises `ModelError`."""
    path = Path(path or SHIPPED)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is not a model: it is over {MAX_BYTES >> 20} MiB")
        with path.open("rb") as file:
            data = file.read(path.stat().st_size)
    except OSError as error:
        raise ModelError(f"cannot read model {path}: {error.strerror}") from error
    try:
        return _parse(data, path)
    except ModelError:
        raise
    except Exception as error:  # zipfile, NumPy and json each have many ways to refuse.
        raise ModelError(f"{path} is damaged or is not a postsift model ({error})") from error


def _parse(data: bytes, path: Path) -> Model:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError("it unpacks to too much")
        array = functools.partial(_array, archive)
        header = json.loads(array("header").tobytes())
        has_domains = "domains.npy" in archive.namelist()
        recipe = _recipe(
            header, path, Domains(_in_order(array("domains"))) if has_domains else NO_DOMAINS
        )
        if not len(keys := _in_order(array("keys"))):
            raise ValueError("it has no terms")
        weights = {name: _floats(array(name), len(keys), np.float32) for name in _TERM_ARRAYS}
        weights |= {name: _measures(array(name)) for name in _STRUCTURE_ARRAYS}
        site = None
        if header["format"] >= 2:
            site = _site(array)
        elif "site_weights.npy" in archive.namelist():
            site = _site_of_format_1(array, keys, weights["idf"])
    if not math.isfinite(header["intercept"]):
        raise ValueError("its intercept is not a number")
    blocks, handicap = int(header.get("window_blocks", 0)), header.get("window_handicap", 0.0)
    unit = header.get("learning_unit", 1.0)
    if not (0 <= blocks <= MAX_WINDOW_BLOCKS and math.isfinite(handicap) and 0 < unit < math.inf):
        raise ValueError("its settings make no sense")
    return Model(
        features=recipe,
        vocabulary=Vocabulary(keys),
        intercept=header["intercept"],
        window_blocks=blocks,
        window_handicap=handicap,
        learning_unit=unit,
        id=hashlib.sha256(data).hexdigest()[:12],
        training=header["training"],
        site=site,
        **weights,
    )


def site_to_bytes(site: Site) -> bytes:
    """A site's layers alone, without the model that they were fitted to."""
    np.savez(buffer := io.BytesIO(), **_site_arrays(site))
    return buffer.getvalue()


def site_from_bytes(data: bytes) -> Site:
    """Raises `ModelError`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _site(functools.partial(_array, archive))
    except Exception as error:
        raise ModelError(f"the learned weights are damaged ({error})") from error


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    """Reading a whole member checks its CRC."""
    return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def _site(array: Callable[[str], Any]) -> Site:
    term_counts, sender_counts = zip(*array("layer_sizes").tolist(), strict=True)
    keys, senders = array("layer_keys"), array("layer_senders").tolist()
    weights = _floats(array("layer_weights"), sum(term_counts), np.float32)
    sender_weights = _floats(array("layer_sender_weights"), sum(sender_counts)).tolist()
    if len(keys) != len(weights):
        raise ValueError("its learned weights do not fit their terms")
    shared, reported, *personal = (
        Layer(
            _in_order(keys[terms]),
            weights[terms],
            dict(zip(senders[addresses], sender_weights[addresses], strict=True)),
        )
        for terms, addresses in zip(_slices(term_counts), _slices(sender_counts), strict=True)
    )
    return Site(shared, reported, dict(zip(array("layer_users").tolist(), personal, strict=True)))


def _slices(lengths: tuple[int, ...]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _site_of_format_1(array: Callable[[str], Any], keys: Keys, idf: Weights) -> Site:
    """Format 1 has one layer: a weight for each of the model's terms, times the term's rarity."""
    senders = array("site_senders").astype(np.uint64, casting="equiv").tolist()
    sender_weights = _floats(array("site_sender_weights"), len(senders)).tolist()
    weights = (_floats(array("site_weights"), len(keys)) / rarities(idf.data)).astype(np.float32)
    learned = weights != 0
    by_sender = dict(zip(senders, sender_weights, strict=True))
    return Site(shared=Layer(keys[learned], weights[learned], by_sender))


def _in_order(array: Any) -> Keys:
    keys: Keys = array.astype(np.uint64, casting="equiv")
    if keys.ndim != 1 or (keys[1:] <= keys[:-1]).any():
        raise ValueError("its terms are out of order")
    return keys


def _recipe(header: dict[str, Any], path: Path, domains: Domains) -> Recipe:
    if header["format"] > FORMAT or header["recipe"] not in RECIPES:
        raise ModelError(
            f"{path} is from a newer postsift (format {header['format']}; "
            f"this one reads up to {FORMAT}): upgrade postsift"
        )
    recipe = recipe_named(header["recipe"], header["features"], domains)
    # Features are only ever added, so this release extracts all that an older model needs.
    if header["features"] > recipe.newest_version or header["segmenter"] != recipe.segmenter:
        raise ModelError(
            f"{path} needs version {header['features']} of the {recipe.name} features, on "
            f"{header['segmenter']}; this postsift has version {recipe.newest_version}, on "
            f"{recipe.segmenter}: upgrade postsift"
        )
    return recipe


def _measures(array: Any) -> Floats:
    """An older model gives no weight to the structural measures that were added after it."""
    known = _floats(array, min(len(array), len(structure.NAMES)))
    return np.pad(known, (0, len(structure.NAMES) - len(known)))


def _floats(array: Any, length: int, precision: type[np.floating[Any]] = np.float64) -> Any:
    if array.shape != (length,) or not np.isfinite(array).all():
        raise ValueError("its weights do not fit its terms")
    return np.asarray(array, precision)

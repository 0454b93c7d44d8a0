"""Save and load a model: one uncompressed NumPy archive that holds data and no code."""

import hashlib
import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from filterlib.errors import ModelError
from filterlib.features import RECIPES, recipe_named, structure
from filterlib.features.recipe import Floats, Recipe
from filterlib.learning.site import Site
from filterlib.model import Model
from filterlib.vocabulary import Vocabulary

FORMAT = 1
MOST_BYTES = 256 * 1024 * 1024
SHIPPED = Path(__file__).parent / "default.model"

_TERM_ARRAYS = ("idf", "coefficients")
_STRUCTURE_ARRAYS = ("structure_mean", "structure_coefficients")


def save(model: Model, path: Path) -> None:
    """Replace `path` in one step, so that a reader never sees half a model."""
    header = {
        "format": FORMAT,
        "recipe": model.recipe,
        "features": model.features.version,
        "segmenter": model.features.segmenter,
        "intercept": model.intercept,
        "training": model.training,
    }
    arrays: dict[str, Any] = {
        name: getattr(model, name).astype("<f4") for name in _TERM_ARRAYS + _STRUCTURE_ARRAYS
    }
    arrays["keys"] = model.vocabulary.keys.astype("<u8")
    if model.site:
        arrays["site_weights"] = model.site.weights.astype("<f4")
        arrays["site_senders"] = np.array(list(model.site.senders), "<u8")
        arrays["site_sender_weights"] = np.array(list(model.site.senders.values()), "<f8")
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


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Load a model file, by default the shipped one. Raises `ModelError`."""
    path = Path(path or SHIPPED)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ModelError(f"{path} is not a model: it is over {MOST_BYTES >> 20} MiB")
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
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise ValueError("it unpacks to too much")

        def array(name: str) -> Any:
            # Reading a whole member checks its CRC.
            return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

        header = json.loads(array("header").tobytes())
        recipe = _recipe(header, path)
        keys = array("keys").astype(np.uint64, casting="equiv")
        if keys.ndim != 1 or not len(keys) or (keys[1:] <= keys[:-1]).any():
            raise ValueError("its terms are out of order")
        weights = {name: _floats(array(name), len(keys)) for name in _TERM_ARRAYS}
        weights |= {name: _floats(array(name), len(structure.NAMES)) for name in _STRUCTURE_ARRAYS}
        site = None
        if "site_weights.npy" in archive.namelist():
            senders = array("site_senders").astype(np.uint64, casting="equiv").tolist()
            pulls = _floats(array("site_sender_weights"), len(senders)).tolist()
            taught = _floats(array("site_weights"), len(keys))
            site = Site(weights["idf"], taught, dict(zip(senders, pulls, strict=True)))
    if not math.isfinite(header["intercept"]):
        raise ValueError("its intercept is not a number")
    return Model(
        features=recipe,
        vocabulary=Vocabulary(keys),
        intercept=header["intercept"],
        id=hashlib.sha256(data).hexdigest()[:12],
        training=header["training"],
        site=site,
        **weights,
    )


def _recipe(header: dict[str, Any], path: Path) -> Recipe:
    if header["format"] > FORMAT or header["recipe"] not in RECIPES:
        raise ModelError(
            f"{path} is from a newer postsift (format {header['format']}; "
            f"this one reads up to {FORMAT}): upgrade postsift"
        )
    recipe = recipe_named(header["recipe"])
    if (header["features"], header["segmenter"]) != (recipe.version, recipe.segmenter):
        raise ModelError(
            f"{path} needs version {header['features']} of the {recipe.name} features, on "
            f"{header['segmenter']}; this postsift has version {recipe.version}, on "
            f"{recipe.segmenter}: upgrade postsift"
        )
    return recipe


def _floats(array: Any, length: int) -> Floats:
    if array.shape != (length,) or not np.isfinite(array).all():
        raise ValueError("its weights do not fit its terms")
    return np.asarray(array, np.float64)

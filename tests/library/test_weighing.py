"""The one-pass scorer agrees with the plain formula, for the opening and for every window."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterlib.features import recipe_named
from filterlib.features.recipe import FRAME_BIT, Features, key_of
from filterlib.hashtable import hash_table
from filterlib.vocabulary import Vocabulary
from filterlib.weighing import Terms

RECIPE = recipe_named("default")
WORDS = [key_of(str(n)) for n in range(30)]
FRAME = [key | FRAME_BIT for key in WORDS[:6]]
KNOWN = np.array(sorted(WORDS[:24] + FRAME[:4]), np.uint64)
CHANCE = np.random.default_rng(0)
IDF, COEFFICIENTS = (
    values.astype(np.float32).astype(float)
    for values in (CHANCE.uniform(0.5, 9, len(KNOWN)), CHANCE.normal(size=len(KNOWN)))
)
BLOCK = st.lists(st.sampled_from([0, *WORDS]), max_size=8)


def by_formula(features, window):
    vocabulary = Vocabulary(KNOWN)
    columns, counts = vocabulary.count(features.select(window))
    points = vocabulary.weigh(RECIPE, IDF, columns, counts) * COEFFICIENTS[columns]
    split = vocabulary.in_text(columns)
    return points[:split].sum(), points[split:].sum()


@given(st.lists(st.sampled_from(FRAME)), BLOCK, st.lists(BLOCK, min_size=1), st.data())
def test_the_heaviest_window_is_found(frame, subject, blocks, data):
    keys = np.array([*frame, *subject, *(key for block in blocks for key in block)], np.uint64)
    bounds = np.cumsum([len(frame + subject), *map(len, blocks)]).tolist()
    opening, longest = data.draw(st.integers(bounds[0], len(keys))), data.draw(st.integers(1, 5))
    features = Features(keys, None, opening, bounds)
    terms = Terms(hash_table(KNOWN, IDF, COEFFICIENTS), keys.data, bounds, opening)
    prior = RECIPE.length_prior
    frame_points, text = terms.frame_weight(prior), terms.opening_weight(prior)
    heaviest, *window = terms.heaviest_window(prior, longest)

    assert (text, frame_points * RECIPE.frame_length) == pytest.approx(by_formula(features, None))
    windows = [
        (start, end)
        for start in range(len(blocks))
        for end in range(start + 1, min(start + longest, len(blocks)) + 1)
    ]
    assert tuple(window) in windows
    assert heaviest == pytest.approx(by_formula(features, tuple(window))[0])
    assert heaviest == pytest.approx(max(by_formula(features, one)[0] for one in windows))


KEYS = st.integers(0, 2**64 - 1) | st.integers(0, 9) | st.integers(2**64 - 9, 2**64 - 1)


@given(st.sets(KEYS), st.lists(KEYS))
def test_a_hash_table_answers_as_a_dict_would(known, unknown):
    weights = {key: [at + 1, -at] for at, key in enumerate(sorted(known))}
    first, second = np.array([*weights.values()], float).reshape(-1, 2).T
    table = hash_table(np.array([*weights], np.uint64), first, second)
    wanted = [*unknown, *known]
    found = pickle.loads(pickle.dumps(table)).look_up(np.array(wanted, np.uint64).data)
    assert [*found] == [weight for key in wanted for weight in weights.get(key, [0, 0])]

"""Each expected value is worked out in the comment beside it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compose import plain
from filterlib import corpus, rates
from filterlib.features import paper, recipe_named, structure
from filterlib.features.recipe import key_of
from filterlib.training import formulas
from filterlib.training.calibration import calibrate
from filterlib.training.dataset import tabulate
from filterlib.training.documents import read_documents
from filterlib.training.settings import SETTINGS
from filterlib.training.vectorizer import Vectorizer
from filterlib.vocabulary import Vocabulary


def test_chi_squared():
    # 4 spam, 6 ham. A=3 B=1 C=1 D=5: 10 * (15 - 1)^2 / (4 * 6 * 4 * 6) = 1960 / 576.
    # A=2 B=3 is independent of the label. A=4 B=0 gives N. A term in every message gives 0.
    values = formulas.chi_squared(np.array([3.0, 2, 4, 4]), np.array([1.0, 3, 0, 6]), 4, 6)
    assert values == pytest.approx([3.402778, 0, 10, 0])


def test_idf():
    # ln(10/2 + 0.01) and ln(10/10 + 0.01)
    assert formulas.idf(np.array([2.0, 10.0]), 10) == pytest.approx([1.611436, 0.00995033])


def test_log_count_ratio():
    # Smoothed: spam 4/5 and 1/5, ham 2/8 and 6/8.
    ratios = formulas.log_count_ratio(np.array([3.0, 0.0]), np.array([1.0, 5.0]), 1)
    assert ratios == pytest.approx([math.log(3.2), math.log(4 / 15)])


def test_structural_features():
    # Lines of 2+3+3, 0 and 13 characters: 21. Two paragraphs. Sentences: 你好 / 再见 / Yes /
    # no way. Spaces: 2 ideographic, which indent, and 2 more. One blank line of three.
    measures = structure.measure("\u3000\u3000你好。再见！\n\nYes... no way")
    assert measures == pytest.approx([21, 2, 4, 21 / 4, 21 / 2, 4 / 21, 1 / 3, 2 / 21])
    assert not any(structure.measure(""))


def test_the_paper_recipe_drops_function_words_stop_words_and_punctuation():
    assert list(paper.words("我们在北京的公司和工厂，Buy the pills！")) == [
        *("北京", "公司", "工厂", "buy", "pills")
    ]


def test_the_paper_recipe_from_messages_to_vectors(tmp_path):
    texts = {"s1": "prize prize cash note", "s2": "prize note", "h1": "lunch note", "h2": "lunch"}
    for name, text in texts.items():
        (tmp_path / name).write_bytes(plain(text))
    entries = [corpus.LabelledFile(str(tmp_path / name), "set", name[0] == "s") for name in texts]
    recipe = recipe_named("paper")
    data = tabulate(read_documents(entries, recipe), recipe, SETTINGS["paper"])
    rows = np.arange(4)

    # χ² is 4 for prize and lunch, and 4/3 for cash and note.
    best = Vectorizer.fit(data, rows, np.ones(4), SETTINGS["paper"]._replace(max_terms=2))
    assert set(best.vocabulary.keys.tolist()) == {key_of("prize"), key_of("lunch")}

    # s1: 2 ln 2.01 = 1.39627, ln 4.01 = 1.38879, ln 1.34333 = 0.29515; length 1.99134.
    vectorizer = Vectorizer.fit(data, rows, np.ones(4), SETTINGS["paper"])
    vectors = vectorizer.transform(data, rows).toarray()
    weights = dict(zip(vectorizer.vocabulary.keys.tolist(), vectors[0], strict=False))
    assert [weights[key_of(word)] for word in ("prize", "cash", "note", "lunch")] == pytest.approx(
        [0.70117, 0.69741, 0.14822, 0], abs=1e-5
    )
    characters = vectors[:, 4]  # 21, 10, 10 and 5: mean 11.5, deviation 5.85235.
    assert characters == pytest.approx([1.62328, -0.25631, -0.25631, -1.11066], abs=1e-5)


KEYS = st.integers(0, 2**64 - 1) | st.integers(0, 9)


@given(st.sets(KEYS, min_size=1), st.lists(KEYS))
def test_a_vocabulary_counts_as_a_list_would(known, asked):
    known = sorted(known)
    columns, counts = Vocabulary(np.array(known, np.uint64)).count(np.array(asked, np.uint64))
    assert dict(zip(columns, counts, strict=True)) == {
        column: asked.count(key) for column, key in enumerate(known) if key in asked
    }


@pytest.mark.parametrize("messages", [2_000, 200_000])
def test_calibration_finds_the_quantiles_of_an_exponential_tail(messages):
    # P(margin > m) = exp(-4 (m + 1)), so 1 in 1,000 is at 0.7269 and 1 in 30,000 at 1.5772.
    margins = -np.log((np.arange(messages) + 0.5) / messages) / 4 - 1
    slope, offset = calibrate(margins)
    assert [slope * m + offset for m in (0.7269, 1.5772)] == pytest.approx([5, 10], abs=0.15)


def test_ten_lies_past_the_margin_for_spam_however_low_the_ham():
    slope, offset = calibrate(np.linspace(-1.2, -0.9, 5000))
    assert [slope * m + offset for m in (0, 1.25)] == pytest.approx([5, 10])


def test_confidence_bounds():
    # No errors in n: 1 - 0.05^(1/n). For 1 in 10 the tables give 0.0025 to 0.4450.
    assert rates.Rate(0, 100).upper_bound() == pytest.approx(0.029513, abs=1e-6)
    assert rates.Rate(1, 10).interval() == pytest.approx((0.0025, 0.4450), abs=1e-4)
    assert rates.Rate(3, 3).interval()[1] == 1


def test_the_threshold_for_a_share_of_ham():
    ham = np.arange(1000.0)
    assert rates.flagged(ham, rates.threshold_for(ham, 0.01)) == (10, 1000)
    assert rates.flagged(ham, rates.threshold_for(ham, 0.0001)) == (0, 1000)

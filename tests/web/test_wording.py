"""Every reason exists in both languages, and the telling words are marked."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterlib import Feature
from filterlib.hazards import Hazard
from filterlib.reading.message import Place
from postsift.quarantine.digest import inert
from postsift.store.audit import Deed, Via
from postsift.store.kept import Fate
from postsift.symbols import Symbol
from postsift.verdict import Action, Reason, Undelivered
from postsift.web import labels
from postsift.web.text import harmless_lines, marked
from postsift.wording import verdicts
from postsift.wording.details import translated


@pytest.mark.parametrize("detail", [*(symbol.detail for symbol in Symbol), *Hazard, *Place])
def test_each_detail_has_a_translation_that_keeps_its_particular(detail):
    english, chinese = translated(detail.format("X1"))
    assert english == detail.format("X1")
    assert not re.search("[a-z]", chinese) and ("X1" in chinese) == ("{}" in detail)


def test_particulars_are_translated_and_a_sites_own_words_are_not():
    assert translated("it carries a program and a script").zh == "附件中含有可执行程序和脚本"
    assert translated("it asks for {gift} cards").zh == "it asks for {gift} cards"


def test_every_value_has_its_words():
    assert {*verdicts.RULES, Reason.SCORE} == {*Reason}
    assert {*verdicts.OUTCOMES} == {*labels.OUTCOMES} == {*Action, *Undelivered}
    for table, kind in (labels.WOULD_BE, Action), (labels.FATES, Fate), (labels.DEEDS, Deed):
        assert {*table} == {*kind}
    assert {*labels.VIAS} == {*Via}


def test_whole_words_are_marked_outside_links():
    words = [Feature("win", 1), Feature("act now", 0.5), Feature("值税", 0.4), Feature("notes", -1)]
    spans = marked("WIN, winter notes. Act - now http://a.example/win 开增值税发票", words)
    assert [(one.text, one.points > 0) for one in spans if one.points] == [
        ("WIN", True),
        ("notes", False),
        ("Act - now", True),
        ("增值税", True),
    ]


@given(st.text(st.characters() | st.sampled_from("a 发票\u202e\u3000\n")), st.text(max_size=3))
def test_marking_keeps_harmless_text_whole(text, term):
    shown = harmless_lines(text)
    assert shown.replace("\n", "").isprintable()
    spans = marked(shown, [Feature(term, 1), Feature("发票", 1), Feature("a", -1)])
    assert "".join(span.text for span in spans) == shown


@pytest.mark.parametrize(
    "link", ["192.0.2.1/x", "www.x.y1", "a-.com", "\\\\host\\s", "tel:+15551234", "evil\uff0ecom"]
)
def test_a_digest_breaks_what_a_mail_program_might_link(link):
    assert "[" in inert(link)
    assert inert("Hotel: 3.50 for version 1.2.3") == "Hotel: 3.50 for version 1.2.3"

"""Imitations of names and domains are found, and other people and firms are left alone."""

import pickle
import string
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterlib.lookalikes import display_names
from filterlib.lookalikes.domains import DomainIndex
from filterlib.lookalikes.names import ProtectedNames


def cases(table):
    return [(known, shown) for known, all_shown in table.items() for shown in all_shown.split(";")]


CLAIMS = {
    "Chen Ming": "CHEN  MING;chen.ming;Ming Chen;Chen, Ming;ChenMing;chenming;C h e n M i n g;"
    "Ｃｈｅｎ Ｍｉｎｇ;𝐂𝐡𝐞𝐧 𝐌𝐢𝐧𝐠;ᴄʜᴇɴ ᴍɪɴɢ;Сhеn Мing;СhеnМing;Cheη Μιng;Chen M1ng;Ch3n M!ng;"
    "Chen rning;Ch\u200ben Mi\u00adng;\u202egniM nehC;Chén Míng;Ming Q. Chen;Chen, Ming Q.;"
    "Chen Ming (CEO);Dr. Chen Ming;Chen Ming | Hengtai;Hengtai - Chen Ming;Chen Ming, Hengtai Ltd;"
    "CEO Chen Ming;Ming (Jack) Chen;Chen Ming <ming@hengtai.example>;Chen Ming 总经理;陈明;陳明;"
    "陈铭;陈 Ming;明 陈;董事长陈明",
    "陈明": "陳明;陈 明;明 陈;陈\u200b明;陈明 总经理;董事长陈明;陈明总;恒泰 陈明;"
    "恒泰集团副总经理陈明;"
    "陈明-恒泰;【恒泰】陈明;陈明CEO;Ming Chen;ChenMing;陈明 Chen Ming;陳明董事長",
    "陈明辉": "Chen Minghui;Ming-Hui Chen;明辉 陈",
    "Chen Minghui": "陈明辉;Chen Ming Hui",
    "Dr. Chen Ming (CEO)": "Ming Chen",
    "Jack Chen 陈明": "Jack Chen;陳明;Chen Ming",
    "曾伟": "Zeng Wei",
    "Shan Li": "单丽;單麗",
    "吕强": "Lü Qiang;Lv Qiang;Lu Qiang;Qiang Lyu",
    "Lv Qiang": "吕强;Lü Qiang",
    "欧阳乐": "Le Ouyang;Ouyang Yue",
    "Li Na": "LiNa;Na Li;李娜",
    "Jürgen Müller": "Juergen Mueller;Jurgen Muller;MÜLLER, Jürgen;Ju\u0308rgen Mu\u0308ller",
    "Juergen Mueller": "Jürgen Müller;Jurgen Muller",
    "Jurgen Muller": "Jürgen Müller;Juergen Mueller",
    "Sean O'Brien": "Sean OBrien;O’Brien, Seán",
    "John Q. Smith": "John Smith;Smith, John Q.",
    "Smith, John Q.": "John Smith;John Q Smith",
    "Сергей Кузнецов": "Sergey Kuznetsov;Kuznecov Sergej;Sergei Kuznetsov;КУЗНЕЦОВ СЕРГЕЙ",
    "Alexander Yuriev": "Александр Юрьев",
    "김민준": "김민준;김 민준",
}
OTHERS = {
    "Chen Ming": "Chen Mingyu;Chen Ming Hui;Chen, Ming-Hui;Hui, Chen Ming;陈明辉;陈明 辉;Cheng Min;"
    "Chen Min;Ming;Chen;;Assistant to Chen Ming;Chen Ming via Dev;Chen Ming (via Docs);晨鸣",
    "陈明": "陈铭;陈明辉;陈 明 辉;王陈明;陈明辉总经理;陈明的助理;陈明公司;明陈;Chen Ming 陈铭;陈总",
    "Chen Ming Hui": "Chen Hui;Chen Ming",
    "曾伟": "Ceng Wei",
    "Wang Yi": "网易",
    "Li Na": "Lina;LINA",
    "Li Nan": "Lin An;林安",
    "Xu Yuming": "Xue Yuming;Xu Yueming",
    "Anna Müller": "Anna Müller-Schmidt;Hanna Müller;Anna Miller",
    "John Q. Smith": "John R. Smith;Joan Smith",
    "Jan Meyer": "Ian Meier",
    "Иван Петров": "Иван Петрова;Ivan Petrovich",
}


@pytest.mark.parametrize(("name", "shown"), cases(CLAIMS))
def test_a_name_is_claimed_in_any_spelling(name, shown):
    assert ProtectedNames({name: []}).claimed(shown) == [name]


@pytest.mark.parametrize(("name", "shown"), cases(OTHERS))
def test_other_people_claim_nothing(name, shown):
    assert ProtectedNames({name: []}).claimed(shown) == []


def test_a_person_known_in_han_is_compared_only_in_han():
    names = ProtectedNames({"Chen Ming": ["Ming@a.example"], "陈明": ["ming@a.example"]})
    assert names.claimed("陈铭") == []
    assert names.claimed("陳明") == ["陈明"]
    assert names.claimed("Ming Chen") == ["Chen Ming", "陈明"]
    two_people = ProtectedNames({"Chen Ming": ["one@a.example"], "陈明": ["two@a.example"]})
    assert two_people.claimed("陈铭") == ["Chen Ming"]


@pytest.mark.parametrize("name", ["", " ", "Ming", "陈", "陈总经理", "Dr. Chen", "M. Chen", "CEO"])
def test_a_short_name_is_refused(name):
    with pytest.raises(ValueError, match="too short to protect"):
        ProtectedNames({name: []})


def test_a_long_name_is_refused():
    with pytest.raises(ValueError, match="too long"):
        ProtectedNames({"Chen Ming " * 10: []})


def test_only_the_start_of_a_display_name_is_read():
    names, room = ProtectedNames({"Chen Ming": []}), display_names.RAW_CHARS - len("Chen Ming")
    assert names.claimed("\u200b" * room + "Chen Ming")
    assert not names.claimed("\u200b" * (room + 1) + "Chen Ming")


IMITATIONS = {
    "hengtai.example": "hengtal.example;hengtaii.example;hengta1.example;heng-tai.example;"
    "hegntai.example;hengtaj.example;hеngtai.example;xn--hngtai-3of.example;"
    "héngtai.example;ｈengtai.example;MAIL.HENGTAL.EXAMPLE.;hengtal.com;"
    "hengtai.example.evil.test;www.hengtai.example.evil.test;hengtai-example.com",
    "weber-antriebe.example": "weber-antrlebe.example;weberantriebe.example;"
    "vveber-antriebe.example;weber-antribe.example;weber-antreibe.example;"
    "weber-antriebe-example.com",
    "modern.com": "rnodern.com;modem.com;m0dern.com;modern.co;modern.cm;modern.om",
    "hengtai.com.cn": "hengtai.com.cn.evil.test;hengtai-com-cn.net",
    "acmegroup-tech.com": "acmegruop-tech.com",
    "xn--mller-kva.de": "muller.de",
    "ibm.com": "іbm.com",
}
NEIGHBOURS = {
    "hengtai.com": "hengtai.com;mail.hengtai.com;HENGTAI.COM.;hengtai.de;hengtai.com.cn;"
    "hongtai.com;hengtao.com;hengtai2.com;hengtai.com.invalid;heng-tai.de;hengtai.com.hengtai.de;"
    ";.;com;[192.0.2.1];xn--.com;xn--\x00.com",
    "hengtai.net": "hengtai-net.com",
    "hengtai.cn": "hengtai-cn.com",
    "szhengtai.com": "shhengtai.com",
    "hengtaijx.com": "hengtaijs.com",
    "weber-uk.com": "weber-us.com",
    "cnbbank.com": "fnbbank.com;csbbank.com",
    "abi.com": "abl.com;abc.com;a-bi.com;abi.co",
    "factory168.com": "factory169.com",
    "news.de": "news.de.brand.com",
    "stanford.edu": "stamford.edu",
    "hotmail.com": "hotmall.com",
    "müller.de": "xn--mller-kva.de;mueller.de",
    "恒泰.com": "恆泰.com;亨泰.com",
}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("known", "sender"), cases(IMITATIONS))
def test_an_imitation_of_a_domain_is_found(known, sender, strict):
    assert DomainIndex([f"mx.{known}"], strict).imitated(sender) == known


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("known", "sender"), cases(NEIGHBOURS))
def test_honest_neighbours_imitate_nothing(known, sender, strict):
    assert DomainIndex([known], strict).imitated(sender) == ""


@pytest.mark.parametrize(
    ("known", "sender"),
    [
        ("brandt", "brandd"),
        ("kessler", "hessler"),
        ("kessler", "kestler"),
        ("brightway", "brightways"),
    ],
)
def test_a_strict_index_asks_for_more(known, sender):
    assert DomainIndex([f"{known}.de"]).imitated(f"{sender}.de")
    assert not DomainIndex([f"{known}.de"], strict=True).imitated(f"{sender}.de")


@pytest.mark.parametrize("label", ["brandt", "kessler", "brightway", "nordstromwerke"])
def test_one_edit_is_found_at_every_place(label):
    index = DomainIndex([f"{label}.de"])
    for at in range(len(label)):
        head, letter, tail = label[:at], label[at], label[at + 1 :]
        edits = {tail, "q" + tail, "q" + letter + tail, tail[:1] + letter + tail[1:]}
        for typo in {head + edit for edit in edits} - {label}:
            assert index.imitated(f"{typo}.de") == f"{label}.de", typo


def test_a_domain_that_is_added_stops_being_an_imitation():
    index = DomainIndex(["hengtai.example"])
    index.add("hengtal.example")
    assert index.imitated("hengtal.example") == index.imitated("hengtai.example") == ""


def test_threads_add_and_look_up_at_once():
    labels = ["brightway" + "".join(end) for end in product(string.ascii_lowercase, repeat=2)]
    index = DomainIndex()

    def add_and_look_up(label):
        index.add(f"{label}.com")
        return index.imitated(f"{label}.com"), bool(index.imitated(f"{label}.co"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(add_and_look_up, labels)) == {("", True)}


def test_both_survive_pickling():
    both = ProtectedNames({"陈明": []}), DomainIndex(["hengtai.example"])
    names, index = pickle.loads(pickle.dumps(both))
    assert names.claimed("Ming Chen") == ["陈明"]
    assert index.imitated("hengtal.example") == "hengtai.example"


PIECES = st.sampled_from([*".-,(| \0\ud800\u202e陈总ьﷺ", "xn--", ".com", "Dr", "a"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(PIECES | st.text(max_size=3)).map("".join), st.sampled_from([1, 5000]))
def test_no_input_raises(text, times):
    assert ProtectedNames({"Chen Ming": []}).claimed(text * times) == []
    index = DomainIndex([text * times])
    assert index.imitated(text * times) == ""
    assert index.imitated("hengtai.example") == ""

"""Dangerous files are tagged, and a site can hold or refuse the types that it names."""

import pytest

from compose import with_file
from postsift.errors import UsageError
from servers.mail import GTUBE, PLAIN

PROGRAM = with_file("Invoice.pdf.exe", text=PLAIN)


@pytest.mark.parametrize("tag_at", [5, 8.3])
def test_a_program_is_tagged_however_polite_its_note_but_is_never_refused(judge, tag_at):
    verdict = judge(PROGRAM, f"tag_at = {tag_at}\nreject_at = {tag_at}")
    assert (verdict.action, verdict.symbols) == ("tag", ["DANGEROUS_FILE"])
    assert verdict.shown_score >= tag_at
    assert verdict.score == pytest.approx(sum(finding.points for finding in verdict.findings))


def test_a_sites_points_are_added_as_they_are(judge):
    without = judge(PROGRAM, "points.dangerous_file = 0")
    assert (without.action, without.tests) == ("accept", "POSTSIFT_SCORE")
    more = judge(PROGRAM, "reject_at = 10\npoints.DANGEROUS_FILE = 30")
    assert (more.action, more.score) == ("reject", pytest.approx(without.score + 30))


def test_macros_get_points_and_a_document_gets_none(judge):
    assert judge(with_file("prices.xlsm", text=PLAIN)).symbols == ["MACRO_DOCUMENT"]
    assert judge(with_file("prices.xlsx", text=PLAIN)).symbols == []


@pytest.mark.parametrize(
    ("policy", "name", "recipient", "action"),
    [
        ('refuse_files = ["*.EXE"]', "a.exe", "bob", "reject"),
        ('refuse_files = ["programs"]', "a.scr", "bob", "reject"),
        ('refuse_files = ["dangerous"]', "a.iso", "bob", "reject"),
        ('refuse_files = ["pdf"]', "a.PDF", "bob", "reject"),
        ('refuse_files = ["pdf"]', "a.pdf", "postmaster", "tag"),
        ('refuse_files = ["pdf"]\ntrial = true', "a.pdf", "bob", "tag"),
        ('refuse_files = ["pdf"]', "pdf.txt", "bob", "accept"),
        ('refuse_files = ["program"]', "a.program", "bob", "accept"),
        ('hold_files = ["macros"]', "a.docm", "bob", "quarantine"),
    ],
)
def test_named_types(judge, policy, name, recipient, action):
    raw = with_file(name, text=PLAIN)
    assert judge(raw, policy, recipients=[f"{recipient}@example.org"]).action == action


def test_the_refusal_names_the_type_and_the_metrics_count_it(milter):
    daemon = milter('refuse_files = ["exe"]')
    replies, line = daemon.filter(PROGRAM)
    assert b"550 5.7.1 Message refused: this site does not accept files of type exe" in replies[0]
    assert line["tests"] == "DANGEROUS_FILE,REFUSED_FILE"
    assert daemon.metric("postsift_findings_total", name="REFUSED_FILE") == 1
    assert daemon.metric("postsift_findings_total", name="HELD_FILE") == 0


@pytest.mark.parametrize("setting", ['hold_files = ["tar.gz"]', "points.NO_SUCH = 1"])
def test_a_bad_setting_is_named(judge, setting):
    with pytest.raises(UsageError, match=r"policy\.(hold_files|points\.no_such)"):
        judge(PROGRAM, setting)


def test_no_trick_gets_a_refused_type_delivered(judge):
    policy = 'refuse_files = ["program"]'
    assert judge(with_file("a.exe", text=GTUBE), policy).action == "reject"
    assert judge(PROGRAM, policy, recipients=["postmaster", "bob@example.org"]).action == "reject"
    assert judge(b"X-Spam-A: 1\r\n" * 1001 + PROGRAM, policy).action == "quarantine"

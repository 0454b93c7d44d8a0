from pathlib import Path

import pytest

from filterlib import CorpusError, corpus, mailboxes

MBOX = (
    b"From a@example.org Mon Jan  4 09:00:00 2027\nSubject: 1\n\n"
    b">From the desk\nFrom here on, at 10:00\nwe wait\n\n"
    b"From - \nSubject: 2\n\nbye\n"
)


def found(path):
    return [
        (str(Path(name).relative_to(path)), raw)
        for file in mailboxes.files(str(path))
        for name, raw in mailboxes.messages(file)
    ]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\n\n"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_an_mbox(tmp_path, start, line_end):
    (tmp_path / "box").write_bytes((start + MBOX).replace(b"\n", line_end))
    assert [(name, raw.replace(b"\r", b"")) for name, raw in found(tmp_path)] == [
        ("box:1", b"Subject: 1\n\nFrom the desk\nFrom here on, at 10:00\nwe wait\n"),
        ("box:2", b"Subject: 2\n\nbye\n"),
    ]


def test_a_large_mbox(tmp_path):
    (tmp_path / "box").write_bytes(MBOX * 20_000)
    assert len(found(tmp_path)) == 40_000


def test_a_maildir_is_read_without_its_subfolders_or_the_servers_files(tmp_path):
    for name in "cur/a:2,S", "new/b", "tmp/c", ".Junk/cur/d", "dovecot-uidlist":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"Subject: s\n")
    assert [name for name, _ in found(tmp_path)] == ["cur/a:2,S", "new/b"]


def test_a_file_that_is_not_mail_is_named_for_what_it_is(tmp_path):
    (tmp_path / "a.msg").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    with pytest.raises(CorpusError, match=r"Outlook \.msg"):
        found(tmp_path)


def test_an_index_as_users_save_it(tmp_path):
    (tmp_path / "a b").touch()
    (tmp_path / "index").write_bytes(b"\xef\xbb\xbfHAM a b \r\n\r\n# note\r\n Spam\ta b\r\n")
    assert [entry.spam for entry in corpus.from_indexes([tmp_path])] == [False, True]


@pytest.mark.parametrize(
    ("line", "cause"), [("junk index", "line 2: expected"), ("ham gone", "line 2: no such file")]
)
def test_a_bad_index_line_is_named(tmp_path, line, cause):
    (tmp_path / "index").write_text(f"\n{line}\n")
    with pytest.raises(CorpusError, match=cause):
        list(corpus.from_indexes([tmp_path]))

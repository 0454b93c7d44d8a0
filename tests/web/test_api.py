"""Each job, through the API."""

import base64
import gzip
import re
import time

import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate

from postsift.envelope import Envelope
from postsift.quarantine.desk import Actor, Desk, StaffOnlyError
from postsift.store import corrections, history, list_entries
from postsift.store.sql import transaction
from postsift.verdict import Reason
from postsift.web.api import OPERATIONS
from postsift.web.jobs import lists
from postsift.web.jobs.caller import JobError
from servers.console import ANN, BOB, PASSWORD, PHISH, composed
from servers.sink import HANG_UP


def deeds(console):
    items = console.api("admin")("GET", "/audit")["items"][::-1]
    return [(e["actor"], e["action"], e["target"]) for e in items if e["via"] != "shell"]


def test_the_description_is_valid_and_covers_every_route(console, ids):
    described = console.app.test_client().get("/api/v1/openapi.json").json
    validate(described)
    served = {
        (method.lower(), re.sub(r"<(\w+)>", r"{\1}", rule.rule.removeprefix("/api/v1")))
        for rule in console.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api/")
    }
    paths, api = described["paths"], console.api("admin")
    assert {(method, path) for path in paths for method in paths[path]} == served
    assert all(one["summary"] for path in paths.values() for one in path.values())
    for path in [one.path for one in OPERATIONS if one.method == "GET" and "raw" not in one.path]:
        schema = paths[path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = api("GET", path.format(id=ids["dangerous"]))
        OAS31Validator(schema | {"components": described["components"]}).validate(answer)


def test_every_operation_needs_a_token_and_some_an_administrator(console):
    client, desk = console.app.test_client(), console.api("desk")
    bodies = {"add": {"name": "x", "password": PASSWORD}, "add_token": {"account": "desk"}}
    bodies |= {"set_role": {"role": "helpdesk"}, "set_password": {"password": PASSWORD}}
    restricted = [one for one in OPERATIONS if "For administrators" in one.job.__doc__]
    assert len(restricted) == 10
    for one in OPERATIONS:
        path = one.path.format(id="AB", name="admin", number=1)
        assert client.open(f"/api/v1{path}", method=one.method).status_code == 401
        if one in restricted:
            query = "?user=x" * (path == "/corrections")
            desk(one.method, path + query, 403, json=bodies.get(one.job.__name__, {}))


def test_overview(any_console):
    page = any_console.api("desk")("GET", "/overview?hours=168")
    assert page["outcomes"] == {"accept": 3, "tag": 1, "reject": 1, "hold": 5}
    assert (page["total"], page["spam"], page["waiting"], len(page["steps"])) == (10, 7, 5, 28)
    assert sum(sum(step["outcomes"].values()) for step in page["steps"]) == 10
    assert page["spam_senders"][0] == {"name": "spam.example", "count": 7, "label": ""}
    assert [one["label"] for one in page["spam_reasons"] if "{" in one["label"]] == []
    assert {one["name"]: one["state"] for one in page["health"]} == dict.fromkeys(
        ["database", "model", "quarantine", "last_message"], "ok"
    )


def test_a_nearly_full_quarantine_is_a_warning(start):
    api = start(top="limits.quarantine_bytes = 3000").api("desk")
    [vital] = [one for one in api("GET", "/overview")["health"] if one["name"] == "quarantine"]
    assert vital["state"] == "warning" and "deferred" in vital["message"]


def test_search(any_console, ids):
    api, names = any_console.api("desk"), {id: name for name, id in ids.items()}

    def found(**query):
        return [names[row["id"]] for row in api("GET", "/messages", query_string=query)["items"]]

    assert found() == [*reversed(ids)]
    assert found(sender=" Carol <CAROL@partner.example> ") == ["wanted"]
    assert found(recipient=BOB, outcome="hold") == ["for_both", "for_bob"]
    assert found(subject="发票") == found(subject="PRIVATE") == ["for_bob"]
    assert found(id=f"({ids['tagged'].lower()})") == ["tagged"]
    assert found(since=time.time() + 60) == found(until="2001-01-01T00:00Z") == []
    for query in (
        "sender=a b",
        "since=soon",
        "since=nan",
        "outcome=x",
        "limit=0",
        "typo=1",
        "id=%00",
    ):
        assert api("GET", f"/messages?{query}", 400)["error"] == "invalid"


def test_pages_of_a_search_skip_nothing(console):
    [verdict] = history.find(console.state, history.Search(subject="Lunch"))
    with history.DATABASE.opened(console.state) as db, transaction(db):
        history.append(db, [verdict._replace(id=f"{n:016X}") for n in range(5)])
    api, seen, until = console.api("desk"), [], ""
    while until is not None:
        page = api("GET", f"/messages?limit=3&until={until}")
        seen, until = seen + [row["id"] for row in page["items"]], page["next_until"]
    assert len(seen) == len(set(seen)) == 15


def test_a_message_is_explained_from_the_history_or_the_copy_or_both(console, ids):
    api = console.api("desk")
    both = api("GET", f"/messages/{ids['for_ann']}")
    assert both["judgement"]["rule"] == "The score reaches hold_at = 30.0."
    assert "“Your account is suspended" in both["judgement"]["reasons"][2]
    spans = both["mail"]["texts"][0]["spans"]
    assert "".join(span["text"] for span in spans) == PHISH
    assert any("verify" in span["text"] for span in spans if span["points"] > 0)
    alone = api("GET", f"/messages/{ids['wanted']}", headers={"Accept-Language": "zh-CN"})
    assert (alone["kept"], alone["mail"], alone["what_happened"]) == (None, None, "已正常接收。")
    assert "正文措辞是典型的正常邮件写法。" in alone["judgement"]["reasons"]
    history.DATABASE.file(console.state).remove()
    assert api("GET", f"/messages/{ids['for_ann'].lower()}")["mail"] == both["mail"]
    api("GET", f"/messages/{ids['wanted']}", 404)


def test_a_download_is_an_attachment(console, ids):
    response = console.api("desk")("GET", f"/messages/{ids['hostile']}/raw")
    assert response.headers["Content-Disposition"] == f"attachment; filename={ids['hostile']}.eml"
    assert response.mimetype == "application/octet-stream" and b"<iframe" in response.data
    assert deeds(console) == [("desk", "download", ids["hostile"])]


def test_release_sends_once_and_can_teach(any_console, ids, sink):
    api, both = any_console.api("desk"), ids["for_both"]
    order = {"ids": [both, ids["for_bob"], "AB"], "to": [BOB], "teach": True}
    result = api("POST", "/quarantine/release", json=order)
    assert result["message"] == "Released 2 of 3."
    assert [(one["done"], one["taught"]) for one in result["items"]][1:] == [
        ([BOB], True),
        ([], False),
    ]
    assert [one.recipients for one in sink.delivered] == [[f"<{BOB}>".encode()]] * 2
    again = api("POST", "/quarantine/release", json={"ids": [both], "to": [BOB]})
    assert "released already" in again["items"][0]["problems"][0] and len(sink.delivered) == 2
    assert api("GET", "/quarantine?text=offer")["items"][0]["recipients"] == [ANN]
    for recipient, is_released in ("", False), (ANN, False), (BOB, True):
        [row] = api("GET", f"/messages?subject=offer&recipient={recipient}")["items"]
        assert row["is_released"] == is_released
    assert api("GET", f"/messages/{both}")["what_happened"].endswith(f"released to {BOB} only.")
    assert [action for _, action, _ in deeds(any_console)] == ["release", "teach_ham"] * 2


def test_rejected_and_dangerous_mail_can_be_released_by_staff(console, ids, sink):
    api, order = console.api("desk"), {"ids": [ids["rejected"], ids["dangerous"]]}
    assert api("POST", "/quarantine/release", 409, json=order)["error"] == "needs_confirmation"
    assert sink.delivered == []
    api("POST", "/quarantine/release", json=order | {"confirm": True})
    assert len(sink.delivered) == 2


def test_a_failed_release_keeps_the_message_and_an_unsure_one_needs_again(console, ids, sink):
    api, order = console.api("desk"), {"ids": [ids["for_ann"]]}

    def problem(**more):
        return "".join(
            api("POST", "/quarantine/release", json=order | more)["items"][0]["problems"]
        )

    sink.script["RCPT"] = "451 4.3.0 Not now"
    assert "Not now" in problem(teach=True)
    assert deeds(console) == []
    sink.script = {".": HANG_UP}
    assert "may or may not" in problem()
    sink.script = {}
    assert "check the MTA's log" in problem()
    assert problem(again=True) == ""


def test_a_missing_setting_is_named(start):
    api = start(relay="").api("desk")
    assert "web_url" in api("POST", "/quarantine/links", 409, json={"address": ANN})["message"]
    refusal = api("POST", "/quarantine/release", 409, json={"ids": ["A"]})
    assert "release_to" in refusal["message"]


def test_delete_and_teach(any_console, ids):
    api = any_console.api("desk")
    api("POST", "/quarantine/delete", json={"ids": [ids["for_ann"]], "teach": True})
    assert api("GET", "/quarantine")["total"] == 4
    page = api("GET", f"/messages/{ids['for_ann']}")
    assert page["kept"] is None and "has since been deleted" in page["what_happened"]
    assert [one["action"] for one in page["actions"]] == ["teach_spam", "delete"]
    [row] = api("GET", "/corrections")["items"]
    assert (row["label"], row["subject"], row["personal"]) == ("spam", "Notice for one", False)
    api("POST", "/quarantine/delete", 400, json={"ids": []})


def test_helpdesk_undoes_only_its_own_corrections(any_console, ids):
    desk, admin = any_console.api("desk"), any_console.api("admin")
    for api, name in (desk, "tagged"), (admin, "for_ann"), (admin, "for_bob"):
        api("POST", f"/messages/{ids[name]}/teach", json={"label": "ham"})
    assert (
        "already"
        in desk("POST", f"/messages/{ids['tagged']}/teach", json={"label": "ham"})["message"]
    )
    desk("POST", f"/messages/{ids['wanted']}/teach", 404, json={"label": "spam"})
    _, others, own = desk("GET", "/corrections")["items"]
    assert desk("GET", "/corrections?offset=1&limit=1") == {"items": [others], "total": 3}
    assert desk("GET", "/corrections?offset=3") == {"items": [], "total": 3}
    assert desk("GET", "/corrections?user=Desk") == {"items": [own], "total": 1}
    desk("DELETE", f"/corrections/{others['number']}", 403)
    desk("DELETE", f"/corrections/{own['number']}")
    desk("DELETE", f"/corrections/{own['number']}", 404)
    assert admin("DELETE", "/corrections?user=admin")["message"] == "Corrections erased: 2."
    assert [*corrections.in_force(any_console.state)] == []


def test_check_takes_mail_as_people_save_it_and_sees_changes_at_once(console):
    api, raw = console.api("desk"), composed("Notice", PHISH)

    def checked(content):
        return api("POST", "/check", data=content, content_type="message/rfc822")

    first = checked(raw)
    assert first["action"] == "tag"
    mbox = b"From a@b Tue Mar 10 09:00:00 2026\n" + raw.replace(b"\r\n", b"\n")
    for content in b"\xef\xbb\xbf" + raw, mbox, gzip.compress(raw):
        assert checked(content)["judgement"] == first["judgement"]
    pasted = api("POST", "/check", json={"text": f"\n{raw.decode()}"})
    assert pasted["judgement"] == first["judgement"]
    bare = api("POST", "/check", json={"text": "From me: 你好，明天开会"})["mail"]
    assert "".join(span["text"] for span in bare["texts"][0]["spans"]) == "From me: 你好，明天开会"
    for content in b"%PDF-1.7\n\0", mbox + b"\n" + mbox, b"":
        refusal = api("POST", "/check", 400, data=content, content_type="message/rfc822")
        assert "/tmp" not in refusal["message"]
    api("POST", "/corrections", json={"file": base64.b64encode(raw).decode(), "label": "ham"})
    assert checked(raw)["judgement"]["score"] < first["judgement"]["score"]
    api("POST", "/lists", json={"entry": "mallory@spam.example", "list": "deny"})
    assert checked(raw)["judgement"]["rule"] == "mallory@spam.example is on the deny list."


def test_lists(any_console, ids):
    desk, admin = any_console.api("desk"), any_console.api("admin")
    desk("POST", f"/messages/{ids['wanted']}/sender", json={"list": "allow"})
    desk("POST", "/lists", 403, json={"entry": "spam.example", "list": "deny"})
    admin("POST", "/lists", json={"entry": "*@Spam.example", "list": "deny", "recipient": ANN})
    rows = [(r["entry"], r["list"], r["can_remove"]) for r in desk("GET", "/lists")["items"]]
    assert rows == [
        ("spam.example", "deny", False),
        ("carol@partner.example", "allow", True),
        ("listed.example", "deny", False),
    ]
    admin("POST", "/lists", 409, json={"entry": "listed.example", "list": "allow"})
    admin("DELETE", "/lists?entry=listed.example", 404)
    admin("POST", "/lists", 400, json={"entry": "192.0.2.1/24", "list": "deny"})
    desk("DELETE", f"/lists?entry=spam.example&recipient={ANN}", 403)
    admin("DELETE", f"/lists?entry=spam.example&recipient={ANN}")
    desk("DELETE", "/lists?entry=carol@partner.example")
    assert [action for _, action, _ in deeds(any_console)] == ["allow", "deny", "unlist", "unlist"]


@pytest.mark.parametrize("policy", ['own_domains = ["example.org"]', ""])
def test_a_sweeping_entry_needs_confirming(start, ids, policy):
    console = start(policy=policy)
    api = console.api("admin")
    for entry in "example.org", BOB, "org", "gmail.com", "qq.com", "com.cn", "10.1.0.0/16", "::/0":
        refusal = api("POST", "/lists", 409, json={"entry": entry, "list": "deny"})
        assert refusal["error"] == "needs_confirmation", entry
    api("POST", f"/messages/{ids['own']}/sender", 409, json={"list": "deny"})
    api("POST", f"/messages/{ids['wild']}/sender", 400, json={"list": "deny"})
    assert list_entries.read(console.state) == []
    api("POST", "/lists", json={"entry": "one@gmail.com", "list": "deny"})
    api("POST", "/lists", json={"entry": "gmail.com", "list": "deny", "confirm": True})


def test_allowing_is_refused_where_it_would_not_count(start, ids):
    console, path = start(policy=""), f"/messages/{ids['wanted']}"
    refusal = console.api("desk")("POST", f"{path}/sender", 409, json={"list": "allow"})
    assert "neither a resolver nor a verifier" in refusal["message"]
    assert refusal["message"] in console.visitor("desk").open(path).text


def test_accounts_and_tokens(any_console):
    admin = any_console.api("admin")
    for name, password, status in ("小王", PASSWORD, 200), ("DESK", PASSWORD, 409):
        admin("POST", "/accounts", status, json={"name": name, "password": password})
    for name, password in ("a b", PASSWORD), ("new", "short"):
        admin("POST", "/accounts", 400, json={"name": name, "password": password})
    admin("PUT", "/accounts/小王/role", json={"role": "administrator"})
    admin("PUT", "/accounts/admin/role", 409, json={"role": "helpdesk"})
    admin("DELETE", "/accounts/admin", 409)
    token = admin("POST", "/tokens", json={"account": "小王", "label": "tickets"})["token"]
    other = {"Authorization": f"bearer {token}"}
    assert admin("GET", "/me", headers=other)["role"] == "administrator"
    admin("DELETE", f"/tokens/{admin('GET', '/tokens')[-1]['number']}")
    admin("GET", "/me", 401, headers=other)
    assert len(admin("GET", "/audit?text=小王")["items"]) == 4
    admin("PUT", "/me/password", 403, json={"current": "wrong", "password": "x" * 12})
    admin("PUT", "/me/password", json={"current": PASSWORD, "password": "ｘ" * 12})
    admin("GET", "/me", 401)
    assert any_console.visitor().log_in("admin", "x" * 12).path == "/"


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b'{"ids": "A"}', b'{"ids": ["\\ud800"]}'])
def test_a_bad_body_is_named(console, body):
    assert console.api("desk")("POST", "/quarantine/delete", 400, data=body)["error"] == "invalid"


def test_a_user_cannot_release_mail_from_a_sender_who_has_since_been_denied(console, ids, sink):
    console.api("desk")("POST", "/lists", json={"entry": "mallory@spam.example", "list": "deny"})
    with pytest.raises(StaffOnlyError):
        Desk(console.config, Actor(ANN, ANN)).release(ids["for_ann"])
    assert sink.delivered == []


@pytest.mark.parametrize("local", ["=?utf-8?q?z?=", '"a b"', '"a<b"', '"z"'])
def test_denying_an_oddly_written_sender_works_or_is_refused(console, local):
    raw = f"From: {local}@evil.example\r\nSubject: Hello\r\n\r\nHello\r\n".encode()
    verdict = console.site.scan(raw, Envelope()).verdict
    with history.DATABASE.opened(console.state) as db, transaction(db):
        history.append(db, [verdict])
    try:
        lists.add_sender(console.shell, lists.SenderEntry(verdict.id, "deny", confirm=True))
    except JobError:
        assert list_entries.read(console.state) == []
    else:
        assert console.site.scan(raw, Envelope()).verdict.reason is Reason.DENIED


def test_two_addresses_are_not_taken_for_one_and_a_compact_date_is_a_date(console):
    api = console.api("desk")
    api("POST", "/lists", 400, json={"entry": "A <a@x.example>, B <b@y.example>", "list": "deny"})
    api("POST", "/lists", json={"entry": '"Lee, Ann" <a@x.example>', "list": "deny"})
    assert api("GET", "/messages?since=20990105")["items"] == []

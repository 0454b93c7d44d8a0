"""The pages of the helpdesk and of administrators."""

import base64
from collections.abc import Callable
from contextlib import suppress

from flask import Blueprint, Response, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsift.web import api, browser
from postsift.web.browser import In, act, ask, caller, given, is_confirmed
from postsift.web.jobs import (
    accounts,
    audit,
    check,
    corrections,
    inputs,
    lists,
    messages,
    overview,
    quarantine,
)
from postsift.web.jobs.caller import Caller, JobError, NotPermittedError
from postsift.web.jobs.inputs import ById, ByNumber, Input
from postsift.web.login_pages import require_session
from postsift.wording.phrase import Phrase

blueprint = Blueprint("staff", __name__)
blueprint.before_request(require_session)


def _listing(
    template: str, job: Callable[[Caller, In], object], kind: type[In], **more: object
) -> ResponseReturnValue:
    """A bad search keeps its form, and says what is wrong with it."""
    try:
        query = given(kind)
        return render_template(template, query=query, found=job(caller(), query), **more)
    except NotPermittedError:
        raise
    except JobError as error:
        problem = caller().say(error.phrase)
        return render_template(template, found=None, problem=problem, **more), error.status


@blueprint.get("/")
def home() -> str:
    query = given(overview.OverviewQuery)
    page = overview.overview(caller(), query)
    return render_template("overview.html", page=page, hours=query.hours)


@blueprint.get("/messages")
def search() -> ResponseReturnValue:
    def page(caller: Caller, query: messages.MessageQuery) -> messages.FoundMessages:
        """Paging has a parameter of its own, so that the form keeps its `until`."""
        query.until = request.args.get("before") or query.until
        return messages.search(caller, query)

    return _listing("messages.html", page, messages.MessageQuery)


@blueprint.get("/messages/<id>")
def message(id: str) -> str:
    page = messages.detail(caller(), given(ById, id=id))
    return render_template("message.html", page=page, cannot_verify=lists.CANNOT_VERIFY)


@blueprint.post("/messages/<id>/raw")
def download(id: str) -> Response:
    return api.attachment(messages.download(caller(), given(ById, id=id)), id)


@blueprint.post("/messages/<id>/teach")
def teach(id: str) -> ResponseReturnValue:
    return act(corrections.teach, corrections.KeptLesson, id=id)


@blueprint.post("/messages/<id>/sender")
def list_sender(id: str) -> ResponseReturnValue:
    return act(lists.add_sender, lists.SenderEntry, id=id)


@blueprint.get("/quarantine")
def held() -> ResponseReturnValue:
    """If the list is one person's, its buttons act for that person alone."""
    mailbox = ""
    with suppress(JobError):
        mailbox = inputs.mailbox(request.args.get("recipient", ""))
    return _listing("quarantine.html", quarantine.held, quarantine.HeldQuery, mailbox=mailbox)


def _nobody_chosen() -> ResponseReturnValue | None:
    """With no box ticked the form has no `to`, which to a job would mean everybody."""
    if "choosing" not in request.form or "to" in request.form:
        return None
    problem = caller().tell("Select at least one recipient.", "请至少选择一位收件人。")
    return browser.go(browser.next_page(), [("problem", problem)])


@blueprint.post("/quarantine/release")
def release() -> ResponseReturnValue:
    return _nobody_chosen() or act(quarantine.release, quarantine.ReleaseOrder)


@blueprint.post("/quarantine/delete")
def delete() -> ResponseReturnValue:
    return _nobody_chosen() or delete_if_confirmed()


def delete_if_confirmed() -> ResponseReturnValue:
    if (count := len(request.form.getlist("ids"))) and not is_confirmed():
        question = Phrase(
            "Messages to delete: {}. Deleted mail cannot be brought back.",
            "即将删除 {} 封邮件，删除后无法恢复。",
        )
        return ask(question.format(count))
    return act(quarantine.delete, quarantine.Selection)


@blueprint.post("/quarantine/links")
def user_link() -> str:
    link = quarantine.user_link(caller(), given(quarantine.ByAddress))
    return render_template("secret.html", link=link, token=None)


@blueprint.get("/lists")
def entries() -> ResponseReturnValue:
    return _listing("lists.html", lists.entries, lists.ListQuery, cannot_verify=lists.CANNOT_VERIFY)


@blueprint.post("/lists")
def add_entry() -> ResponseReturnValue:
    return act(lists.add, lists.NewEntry)


@blueprint.post("/lists/remove")
def remove_entry() -> ResponseReturnValue:
    return act(lists.remove, lists.EntryKey)


@blueprint.get("/corrections")
def lessons() -> ResponseReturnValue:
    return _listing("corrections.html", corrections.in_force, corrections.CorrectionQuery)


@blueprint.post("/corrections")
def teach_given() -> ResponseReturnValue:
    return act(check.teach, check.GivenLesson)


@blueprint.post("/corrections/undo")
def undo() -> ResponseReturnValue:
    return act(corrections.undo, ByNumber)


@blueprint.post("/corrections/purge")
def purge() -> ResponseReturnValue:
    question = Phrase("All corrections by {} will be erased.", "{} 的所有纠正都将被清除。")
    if not is_confirmed():
        return ask(question.format(given(corrections.ByUser).user))
    return act(corrections.purge, corrections.ByUser)


@blueprint.route("/check", methods=["GET", "POST"])
def check_message() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("check.html", result=None)
    upload = request.files.get("upload")
    try:
        query = given(check.CheckQuery, file=upload.read() if upload else b"")
        result = check.check(caller(), query)
    except JobError as error:
        problem = caller().say(error.phrase)
        return render_template("check.html", result=None, problem=problem), error.status
    # The page carries the message for its teaching buttons, so that the server need not keep it.
    carried = base64.b64encode(check.message_in(query)).decode()
    return render_template("check.html", result=result, carried=carried)


@blueprint.get("/accounts")
def staff() -> str:
    every, tokens = accounts.every(caller(), Input()), accounts.tokens(caller(), Input())
    return render_template("accounts.html", accounts=every, tokens=tokens)


@blueprint.post("/accounts")
def add_account() -> ResponseReturnValue:
    return act(accounts.add, accounts.NewAccount)


@blueprint.post("/accounts/role")
def set_role() -> ResponseReturnValue:
    return act(accounts.set_role, accounts.NewRole)


@blueprint.post("/accounts/password")
def set_password() -> ResponseReturnValue:
    return act(accounts.set_password, accounts.NewPassword)


@blueprint.post("/accounts/remove")
def remove_account() -> ResponseReturnValue:
    question = Phrase(
        "The account {} will be removed, with its tokens.", "账号 {} 及其令牌将被删除。"
    )
    if not is_confirmed():
        return ask(question.format(given(accounts.ByName).name))
    return act(accounts.remove, accounts.ByName)


@blueprint.post("/tokens")
def add_token() -> str:
    token = accounts.add_token(caller(), given(accounts.NewToken))
    return render_template("secret.html", token=token, link=None)


@blueprint.post("/tokens/revoke")
def revoke_token() -> ResponseReturnValue:
    return act(accounts.revoke_token, ByNumber)


@blueprint.get("/audit")
def record() -> ResponseReturnValue:
    return _listing("audit.html", audit.entries, audit.AuditQuery)


@blueprint.route("/password", methods=["GET", "POST"])
def own_password() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("password.html")
    try:
        if request.form.get("password") != request.form.get("repeated"):
            raise JobError("The two new passwords differ.", "两次输入的新密码不一致。")
        done = accounts.set_own_password(caller(), given(accounts.OwnPassword))
    except JobError as error:
        return render_template("password.html", problem=caller().say(error.phrase)), error.status
    return browser.go(url_for("login.form"), [("ok", done.message)])

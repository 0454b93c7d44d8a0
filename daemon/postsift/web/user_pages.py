"""A user's own page of held mail, which the link in a digest opens. No GET changes anything."""

from http import HTTPStatus
from typing import Any

from flask import Blueprint, g, render_template
from flask.typing import ResponseReturnValue

from postsift.quarantine import links
from postsift.store.audit import Via
from postsift.store.site_key import site_key
from postsift.web import browser
from postsift.web.browser import act, caller, given
from postsift.web.jobs import quarantine
from postsift.web.jobs.caller import Caller
from postsift.web.jobs.inputs import ById
from postsift.web.staff_pages import delete_if_confirmed

blueprint = Blueprint("user", __name__, url_prefix=f"{links.PATH}<token>")


@blueprint.url_value_preprocessor
def _take_token(_: str | None, values: dict[str, Any] | None) -> None:
    g.secret = (values or {}).pop("token")


@blueprint.url_defaults
def _add_token(_: str, values: dict[str, Any]) -> None:
    values.setdefault("token", g.secret)


@blueprint.before_request
def _require_link() -> ResponseReturnValue | None:
    site = browser.site()
    if not (mailbox := links.read_token(site_key(site.state), g.secret)):
        return render_template("expired.html", days=links.VALID_DAYS), HTTPStatus.FORBIDDEN
    g.caller = Caller(site, mailbox, None, Via.LINK, browser.client(), browser.language())
    browser.check_form_token()
    return None


@blueprint.get("")
def held() -> str:
    query = given(quarantine.HeldQuery, recipient="")
    return render_template("my.html", query=query, found=quarantine.held(caller(), query))


@blueprint.get("/messages/<id>")
def message(id: str) -> str:
    page = quarantine.preview(caller(), given(ById, id=id))
    return render_template("my_message.html", page=page)


@blueprint.post("/release")
def release() -> ResponseReturnValue:
    return act(quarantine.release, quarantine.ReleaseOrder)


@blueprint.post("/delete")
def delete() -> ResponseReturnValue:
    return delete_if_confirmed()

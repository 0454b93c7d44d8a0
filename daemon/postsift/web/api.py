"""Offer the jobs as a JSON API, to callers who have a token."""

import re
from functools import partial
from http import HTTPStatus

import msgspec
from flask import Blueprint, Response, request
from werkzeug.utils import secure_filename

from postsift.store import credentials
from postsift.store.audit import Via
from postsift.store.credentials import Purpose
from postsift.web import browser, openapi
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
from postsift.web.jobs.caller import JobError, NotLoggedInError
from postsift.web.login_pages import as_caller
from postsift.web.openapi import ApiError, Operation

PREFIX = "/api/v1"
OPERATIONS = (
    Operation("GET", "/overview", overview.overview),
    Operation("GET", "/messages", messages.search),
    Operation("GET", "/messages/{id}", messages.detail),
    Operation("GET", "/messages/{id}/raw", messages.download),
    Operation("POST", "/messages/{id}/teach", corrections.teach),
    Operation("POST", "/messages/{id}/sender", lists.add_sender),
    Operation("GET", "/quarantine", quarantine.held),
    Operation("POST", "/quarantine/release", quarantine.release),
    Operation("POST", "/quarantine/delete", quarantine.delete),
    Operation("POST", "/quarantine/links", quarantine.user_link),
    Operation("GET", "/lists", lists.entries),
    Operation("POST", "/lists", lists.add),
    Operation("DELETE", "/lists", lists.remove),
    Operation("GET", "/corrections", corrections.in_force),
    Operation("POST", "/corrections", check.teach),
    Operation("DELETE", "/corrections", corrections.purge),
    Operation("DELETE", "/corrections/{number}", corrections.undo),
    Operation("POST", "/check", check.check),
    Operation("GET", "/me", accounts.me),
    Operation("PUT", "/me/password", accounts.set_own_password),
    Operation("GET", "/accounts", accounts.every),
    Operation("POST", "/accounts", accounts.add),
    Operation("PUT", "/accounts/{name}/role", accounts.set_role),
    Operation("PUT", "/accounts/{name}/password", accounts.set_password),
    Operation("DELETE", "/accounts/{name}", accounts.remove),
    Operation("GET", "/tokens", accounts.tokens),
    Operation("POST", "/tokens", accounts.add_token),
    Operation("DELETE", "/tokens/{number}", accounts.revoke_token),
    Operation("GET", "/audit", audit.entries),
)

blueprint = Blueprint("api", __name__, url_prefix=PREFIX)


def _as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value) + b"\n", status, mimetype="application/json")


def failure(status: HTTPStatus, code: str, message: str) -> Response:
    response = _as_json(ApiError(code, message), status)
    if status is HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def attachment(raw: bytes, reference: str) -> Response:
    """A browser must save the message, and never show it."""
    response = Response(raw, mimetype=openapi.DOWNLOAD_TYPE)
    name = f"{secure_filename(reference)}.eml"
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def _answer(operation: Operation, /, **in_path: str) -> Response:
    """Cookies count for nothing here, so no other site can make a browser call the API."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    account = credentials.holder(browser.site().state, Purpose.TOKEN, token.strip())
    if scheme.lower() != "bearer" or not account:
        raise NotLoggedInError(
            "Send a valid token, as in “Authorization: Bearer TOKEN”.",
            "请提供有效的令牌，格式为“Authorization: Bearer 令牌”。",
        )
    kind = operation.input_type
    data = inputs.from_form(kind, request.args) | (_body() if operation.has_body else {})
    result = operation.job(as_caller(account, Via.API), inputs.read(kind, data | in_path))
    return attachment(result, in_path["id"]) if isinstance(result, bytes) else _as_json(result)


def _body() -> dict[str, object]:
    if request.mimetype == openapi.MAIL_TYPE:
        return {"file": request.get_data()}
    try:
        return msgspec.json.decode(request.get_data() or b"{}", type=dict[str, object])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise JobError(
            "The body must be a JSON object: {}.", "请求体必须是 JSON 对象：{}。", error
        ) from None


@blueprint.get("/openapi.json")
def description() -> Response:
    return _as_json(openapi.describe(OPERATIONS, request.script_root + PREFIX))


for _one in OPERATIONS:
    _rule = re.sub(r"{(\w+)}", r"<\1>", _one.path)
    blueprint.add_url_rule(_rule, _one.name, partial(_answer, _one), methods=[_one.method])

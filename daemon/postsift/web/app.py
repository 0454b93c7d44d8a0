"""Put the application together, with the guards and the error pages that all routes share."""

from http import HTTPStatus
from urllib.parse import urlsplit

from flask import Flask, Response, make_response, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

import filterlib
from postsift.address import parse_ip
from postsift.envelope import fold_domain
from postsift.faults import locate
from postsift.store import accounts
from postsift.store.errors import StateError
from postsift.web import api, browser, charts, labels, login_pages, staff_pages, user_pages
from postsift.web.installation import Installation
from postsift.web.jobs import check, passwords
from postsift.web.jobs.caller import JobError
from postsift.web.text import harmless
from postsift.wording.phrase import Phrase

MAX_FORM_BYTES = 256 * 1024
MAX_UPLOAD_BYTES = check.MAX_MESSAGE_BYTES * 4 // 3 + MAX_FORM_BYTES  # in Base64
RETRY_SECONDS = 10
ASSET_CACHE_SECONDS = 300

_UPLOADS = ("staff.check_message", "staff.teach_given", "api.check_check", "api.check_teach")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex, nofollow",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_HTTP_ERRORS = {
    404: Phrase("There is no such page.", "没有这个页面。"),
    405: Phrase("This address cannot be opened that way.", "不能以这种方式访问此地址。"),
    413: Phrase("The request is too large.", "请求的内容过大。"),
}
_BAD_REQUEST = Phrase("The request could not be read.", "无法读取该请求。")
_UNKNOWN_HOST = Phrase(
    "The console does not answer to this host name. An administrator can name it in web_url.",
    "控制台不接受通过此主机名访问。管理员可以在 web_url 中设置它。",
)
_NO_DATABASE = Phrase(
    "The database cannot be used just now. Try again in a moment; the log names the cause.",
    "数据库暂时无法使用，请稍后重试。具体原因见日志。",
)
_NO_MODEL = Phrase(
    "The model cannot be loaded. The log names the cause.", "无法加载模型，具体原因见日志。"
)
_BUG = Phrase(
    "Something went wrong in the console. The log says where.", "控制台内部出错，具体位置见日志。"
)


def create_app(site: Installation) -> Flask:
    app = Flask(__package__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_FORM_BYTES, MAX_FORM_MEMORY_SIZE=MAX_UPLOAD_BYTES)
    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = ASSET_CACHE_SECONDS
    app.extensions["postsift"] = site
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(labels.FILTERS, say=browser.say, harmless=harmless)
    app.jinja_env.globals.update(browser.TEMPLATE_GLOBALS, site=site, charts=charts, labels=labels)
    app.jinja_env.globals.update(roles=accounts.Role, min_password=passwords.MIN_CHARACTERS)
    app.before_request(_admit)
    app.after_request(_add_headers)
    app.register_error_handler(Exception, _answer_error)
    app.add_url_rule("/healthz", "health", lambda: Response("ok\n", mimetype="text/plain"))
    for module in login_pages, staff_pages, user_pages, api:
        app.register_blueprint(module.blueprint)
    return app


def _is_api() -> bool:
    return request.path.startswith("/api/")


def _admit() -> ResponseReturnValue | None:
    if request.endpoint in _UPLOADS:
        request.max_content_length = MAX_UPLOAD_BYTES
    # With DNS rebinding, a stranger's page could try passwords through a colleague's browser. It
    # gains nothing from the API, which needs a token.
    if not (_is_api() or request.endpoint in ("health", "static") or _is_known_host()):
        return _failure(HTTPStatus.MISDIRECTED_REQUEST, "unknown_host", _UNKNOWN_HOST)
    return None


def _is_known_host() -> bool:
    config = browser.site().config
    try:
        host = fold_domain(urlsplit(f"//{request.host}").hostname or "")
    except ValueError:
        return False
    known = ["localhost", config.hostname.lower(), urlsplit(config.web_url).hostname]
    known += [listener.listen.host for listener in config.web_listeners]
    return bool(host) and (host in known or bool(parse_ip(host)))


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _answer_error(error: Exception) -> Response:
    log = browser.site().log
    if isinstance(error, JobError):
        return _failure(error.status, error.code, error.phrase)
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.code or 400)
        response = _failure(status, status.name.lower(), _HTTP_ERRORS.get(status, _BAD_REQUEST))
        response.headers.extend((k, v) for k, v in error.get_headers() if k == "Allow")
        return response
    if isinstance(error, StateError | filterlib.ModelError):
        log("error", frontend="web", kind="state", detail=error)
        phrase = _NO_DATABASE if isinstance(error, StateError) else _NO_MODEL
        response = _failure(HTTPStatus.SERVICE_UNAVAILABLE, "unavailable", phrase)
        response.headers["Retry-After"] = str(RETRY_SECONDS)
        if request.method == "GET" and not _is_api():
            response.headers["Refresh"] = str(RETRY_SECONDS)
        return response
    log("error", frontend="web", kind="internal", detail=locate(error))
    return _failure(HTTPStatus.INTERNAL_SERVER_ERROR, "internal", _BUG)


def _failure(status: HTTPStatus, code: str, phrase: Phrase) -> Response:
    message = harmless(browser.say(phrase))
    if _is_api():
        return api.failure(status, code, message)
    return make_response(render_template("error.html", status=status, message=message), status)

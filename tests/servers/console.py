"""Fill a state with mail through the real proxy, and visit its console without a browser."""

import contextlib
import io
import re
from email.message import EmailMessage
from email.policy import SMTP

import lxml.html

from postsift.process.sockets import bound
from postsift.quarantine import links
from postsift.store import history
from postsift.store.accounts import Role
from postsift.store.audit import Via
from postsift.telemetry.log import Log
from postsift.web import server
from postsift.web.app import create_app
from postsift.web.installation import Installation
from postsift.web.jobs import accounts
from postsift.web.jobs.caller import Caller
from postsift.web.proxies import behind_proxies
from servers.client import send
from servers.mail import GTUBE, PLAIN
from servers.postsift import Daemon, in_thread, load
from servers.sink import Sink

PASSWORD = "correct horse battery"
ANN, BOB = "ann@example.org", "bob@example.org"
PHISH = "Your account is suspended, so verify your password now.\nhttp://bit.ly/x"
VERIFYING = 'own_domains = ["example.org"]\nverifier = "mx.example.org"'
# {trap} is a server that no browser may call.
MARKUP = '"><img src={trap}/a onerror=document.title=1><script>document.title=1</script>'
HOSTILE_PAGE = """<html><head><meta http-equiv=refresh content="0;url={trap}/b">
<link rel=stylesheet href={trap}/c><base href={trap}/></head><body onload="document.title=1">
<iframe src={trap}/d></iframe><img src={trap}/e><a href="javascript:document.title=1">Open</a>
<a href="{trap}/f">&lt;b&gt;bank&lt;/b&gt;</a> &lt;script&gt;document.title=1&lt;/script&gt;
{{{{ 7*191 }}}} pay \u202egnp.exe now</body></html>"""


def composed(subject, text, sender="Mallory <mallory@spam.example>", score="", file="", html=False):
    """`score` is "tag" or "hold". A site's rule then gives the message enough points for that."""
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, f"{ANN}, {BOB}", subject
    message["X-Score"] = score or "none"
    message.set_content(text, "html" if html else "plain")
    if file:
        message.add_attachment(b"MZ", "application", "octet-stream", filename=file)
    return message.as_bytes()


def sample_mail(trap):
    markup = MARKUP.format(trap=trap)
    hostile = composed(
        f"Hostile \u202e{markup}",
        HOSTILE_PAGE.format(trap=trap),
        '"<img src=x onerror=alert(1)>" <evil@spam.example>',
        "hold",
        f"{markup}.txt",
        html=True,
    )
    return {
        "wanted": (composed("Re: the patch", PLAIN, "Carol <carol@partner.example>"), [ANN]),
        "own": (composed("Lunch", PLAIN, BOB), [ANN]),
        "wild": (composed("Wild", PLAIN, "<*@partner.example>"), [ANN]),
        "tagged": (composed("Cheap watches", "Order now!", score="tag"), [BOB]),
        "rejected": (composed("A test", GTUBE), [ANN]),
        "for_ann": (composed("Notice for one", PHISH, score="hold"), [ANN]),
        "for_bob": (composed("代开发票 private", "本公司代开增值税发票。", score="hold"), [BOB]),
        "for_both": (composed("Shared offer", "Buy now.", score="hold"), [ANN, BOB]),
        "dangerous": (composed("Invoice", "Pay.", score="hold", file="bill.pdf.exe"), [ANN]),
        "hostile": (hostile, [ANN]),
    }


def settings(state, relay, top="", policy=VERIFYING, web=""):
    return f"""state = "{state}"
        hostname = "mx.example.org"
        {f'release_to = "{relay}"' if relay else ""}
        {top}
        [policy]
        hold_at = 30
        reject_at = 500
        deny = ["listed.example"]
        {policy}
        [[policy.rules]]
        name = "TAG_IT"
        header.X-Score = "tag"
        points = 12
        [[policy.rules]]
        name = "HOLD_IT"
        header.X-Score = "hold"
        points = 40
        [[smtp]]
        listen = "127.0.0.1:0"
        relay = "{relay or "127.0.0.1:1"}"
        before_queue = true
        [[web]]
        listen = "127.0.0.1:0"
        {web}"""


def fill(folder, model, trap):
    """Send the sample mail to the state `folder / "state"`, and return each message's id."""
    mail = sample_mail(trap)
    with Sink() as sink:
        config = load(folder, settings(folder / "state", sink.address))
        with in_thread(config, model) as daemon:
            for raw, recipients in mail.values():
                send(daemon.address("smtp"), raw, "bounce@spam.example", recipients)
    ids = [verdict.id for verdict in history.find(config.state, history.Search())]
    return dict(zip(mail, reversed(ids), strict=True))


class Console:
    """One console, with the accounts "admin" and "desk"."""

    def __init__(self, config):
        stream = io.StringIO()
        self.config, self.state, self.daemon = config, config.state, Daemon(stream.getvalue)
        self.site = Installation(config, Log(stream))
        self.shell = Caller(self.site, "root", Role.ADMINISTRATOR, Via.SHELL)
        self.app = app = create_app(self.site)
        app.wsgi_app = behind_proxies(app.wsgi_app, config.web_listeners[0], config.web_url)

    def add_accounts(self):
        for name, role in ("admin", Role.ADMINISTRATOR), ("desk", Role.HELPDESK):
            accounts.add(self.shell, accounts.NewAccount(name, PASSWORD, role))

    def login_path(self, name):
        return accounts.login_path(self.shell, accounts.ByName(name))

    def user_path(self, mailbox):
        key = links.site_key(self.state)
        return links.PATH + links.make_token(key, mailbox, 2**33)

    def visitor(self, name="", client="127.0.0.1"):
        visitor = Visitor(self.app.test_client(), client)
        return visitor.open(self.login_path(name)) if name else visitor

    def api(self, name):
        """A function that calls the API as this account, and returns the JSON."""
        token = accounts.add_token(self.shell, accounts.NewToken(name)).token

        def call(method, path, status=200, **options):
            headers = {"Authorization": f"Bearer {token}"} | options.pop("headers", {})
            client = self.app.test_client()
            response = client.open(f"/api/v1{path}", method=method, headers=headers, **options)
            assert response.status_code == status, response.text + self.daemon.log()
            return response.json if response.is_json else response

        call.token = token
        return call

    @contextlib.contextmanager
    def serving(self):
        """Yield the port."""
        with bound(self.config.web_listeners[0]) as sock, server.serving(self.site, [sock]):
            yield sock.getsockname()[1]


class Visitor:
    """Keeps cookies and the last page, and follows redirects."""

    def __init__(self, client, address):
        self.client = client
        client.environ_base["REMOTE_ADDR"] = address

    def open(self, path, method="GET", **options):
        self.response = self.client.open(path, method=method, follow_redirects=True, **options)
        self.status, self.html = self.response.status_code, self.response.text
        self.path = self.response.request.path
        return self

    @property
    def page(self):
        return lxml.html.fromstring(self.html)

    @property
    def text(self):
        return " ".join(self.page.xpath("//main")[0].text_content().split())

    @property
    def form_token(self):
        return re.search(r'name="form_token" value="(\w+)"', self.html)[1]

    def post(self, path, headers=None, **fields):
        """Send a form with the token of the last page."""
        data = {"form_token": self.form_token, "next": self.path} | fields
        return self.open(path, "POST", data=data, headers=headers)

    def log_in(self, name, password=PASSWORD, headers=None):
        return self.open("/login").post("/login", headers, name=name, password=password, next="/")

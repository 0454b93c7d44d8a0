"""Every job in Chromium, as each role."""

import socket

import pytest
from selenium.webdriver import ActionChains, Keys

from postsift.store import corrections, list_entries
from servers.browser import chromium
from servers.console import ANN, BOB, PASSWORD, PHISH, composed


@pytest.fixture(scope="module")
def window():
    with chromium() as browser:
        yield browser


@pytest.fixture
def url(window, console):
    with console.serving() as port:
        yield f"http://127.0.0.1:{port}"
    assert console.daemon.events("error") == []


@pytest.fixture
def browser(window, url):
    window.reset()
    yield window
    assert [one for one in window.complaints() if "responded with a status of 4" not in one] == []


def without_scripts(browser):
    browser.command("Emulation.setScriptExecutionDisabled", value=True)


@pytest.mark.parametrize("name", ["desk", "admin"])
def test_staff_handle_mail_without_scripts(browser, url, console, sink, name):
    without_scripts(browser)
    browser.open(url).fill("Name", name).fill("Password", PASSWORD).press("Log in")
    assert "70.0%" in browser.text
    browser.press("Messages").fill("Subject", "offer").press("Search").press("Shared offer")
    assert "Held in the quarantine." in browser.text
    browser.tick(BOB).tick("Also teach the filter").press("Release")
    assert "Released 1 of 1. The filter learned from 1." in browser.text
    assert sink.take().recipients == [f"<{ANN}>".encode()]
    assert "Learned as spam." in browser.press("This is spam").text
    assert "now on the allow list" in browser.press("Allow sender").text
    assert "now on the deny list" in browser.press("Deny sender").text
    assert "was removed" in browser.press("Lists").press("Remove", row="mallory@").text
    browser.press("Corrections").press("Undo", row="Shared offer")
    assert [entry.label for entry in corrections.in_force(console.state)] == ["ham"]

    browser.press("Quarantine").tick(row="Invoice").tick(row="Notice for one").press("Release")
    assert "dangerous files" in browser.text and sink.delivered == []
    assert "Released 2 of 2." in browser.press("Yes, go ahead").text
    browser.press("代开发票 private").press("Delete").press("Cancel").press("Delete")
    assert "Deleted 1 of 1." in browser.press("Yes, go ahead").text and "2 held" in browser.text

    browser.press("Check a message").fill("Paste its source, or only its text", PHISH)
    assert "It would be tagged as spam." in browser.press("Check").text
    assert "verify" in browser.value(
        "[...document.querySelectorAll('mark.spam')].map(m => m.innerText) + ''"
    )
    assert "Your account is suspended" in browser.press("This is spam").text
    assert ("Audit record" in browser.text) == (name == "admin")
    assert "Log in to the console" in browser.press("Log out").open(url).text


def test_an_administrators_jobs(browser, url, console):
    browser.open(url + console.login_path("admin")).press("Accounts")
    browser.fill("New account", "wei").fill("Password", PASSWORD).press("Add account")
    browser.press("Make administrator", row="wei").fill("New password", "another password")
    assert "Changed the password of desk" in browser.press("Set password").text
    browser.fill("New token's purpose", "tickets").press("Make token")
    headers = {"Authorization": f"Bearer {browser.find('.secret').text}"}
    assert console.visitor().open("/api/v1/me", headers=headers).status == 200
    browser.press("Back").press("Revoke").press("Remove", row="wei").press("Yes, go ahead")
    browser.press("Lists").fill("Address, domain or network", "gmail.com").press("Add")
    assert "free mail service" in browser.text and list_entries.read(console.state) == []
    browser.press("Yes, go ahead").press("Quarantine").press("Invoice").press("This is spam")
    browser.press("Corrections").press("admin", row="Invoice").press("Erase all by this person")
    assert "Corrections erased: 1." in browser.press("Yes, go ahead").text
    record = browser.press("Audit record").text
    for deed in (
        "Changed a role wei",
        "Revoked a token",
        "Removed an account wei",
        "Denied gmail.com",
    ):
        assert deed in record
    browser.open(f"{url}/password").fill("Current password", PASSWORD)
    browser.fill("New password", "x" * 12).fill("The same again", "x" * 12).press("Change password")
    assert "Changed the password of admin" in browser.text and "Log in to" in browser.text


def test_select_all_for_one_person_and_dropping_a_file(browser, url, console, sink, tmp_path):
    browser.open(url + console.login_path("desk")).press("Quarantine").fill("Recipient", BOB)
    assert "Released 2 of 2." in browser.press("Search").tick("All").press("Release").text
    assert [one.recipients for one in sink.delivered] == [[f"<{BOB}>".encode()]] * 2
    assert "/my/" in browser.press("Make this user's link").text
    (file := tmp_path / "dropped.eml").write_bytes(composed("Dropped here", PHISH))
    browser.press("Check a message")
    dragged = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
    with browser.loading():
        for step in "dragEnter", "dragOver", "drop":
            browser.command("Input.dispatchDragEvent", type=step, x=600, y=60, data=dragged)
    assert "Dropped here" in browser.text
    assert browser.open(f"{url}/accounts").text.count("Only an administrator") == 1


def test_a_user_on_a_phone(browser, url, console, sink, ids):
    without_scripts(browser)
    browser.resize(360, 740)
    page = url + console.user_path(ANN)
    assert "private" not in browser.open(page).text
    assert BOB not in browser.press("Shared offer").driver.page_source
    assert "Released 1 of 1." in browser.press("Release").text and "3 held" in browser.text
    assert sink.take().recipients == [f"<{ANN}>".encode()]
    assert "only your helpdesk" in browser.tick(row="Invoice").press("Release").text
    browser.value(f"document.querySelector('[name=ids]').value = '{ids['for_bob']}'")
    assert "is not kept" in browser.tick(row="Hostile").press("Release").text
    browser.tick(row="Notice for one").press("Delete").press("Yes, go ahead")
    assert "2 held" in browser.text and sink.delivered == []
    assert "private" not in browser.open(f"{page}/messages/{ids['for_bob']}").text
    assert "Log in to the console" in browser.open(f"{url}/messages/{ids['for_bob']}").text


def test_hostile_mail_runs_nothing_and_loads_nothing(browser, url, console, ids, trap_port, stack):
    trap = stack.enter_context(socket.create_server(("127.0.0.1", trap_port)))
    trap.setblocking(False)
    browser.command("Page.setBypassCSP", enabled=True)  # Escaping must be enough by itself.
    stack.callback(browser.command, "Page.setBypassCSP", enabled=False)
    message, user = f"/messages/{ids['hostile']}", console.user_path(ANN)
    browser.open(url + console.login_path("admin")).open(url + message).press("This is spam")
    assert "<script>document.title=1</script> {{ 7*191 }} pay \\u202egnp.exe" in browser.text
    for path in message, "/messages", "/quarantine", "/corrections", user, user + message:
        assert "<img src=" in browser.open(url + path).text and "\u202e" not in browser.text
        assert browser.driver.title.endswith("postsift")
        assert browser.value("document.querySelector('main :is(img, script, iframe)')") is None
        addresses = browser.value("[...document.links].map(link => link.href)")
        addresses += browser.value("performance.getEntriesByType('resource').map(one => one.name)")
        assert all(address.startswith(f"{url}/") for address in addresses)
    with pytest.raises(BlockingIOError):
        trap.accept()


def test_the_policy_stops_what_escaping_might_miss(browser, url):
    browser.open(url).value("document.body.innerHTML = '<b onclick=document.title=1>x</b>'")
    browser.find("b").click()
    assert browser.driver.title != "1"
    assert "Content Security Policy" in "".join(browser.complaints())


def test_keyboard_language_theme_and_width(browser, url, console, ids):
    def is_dark():
        return browser.value("getComputedStyle(document.documentElement).colorScheme") == "dark"

    def type_and_enter(*keys):
        with browser.loading():
            ActionChains(browser.driver).send_keys(*keys, Keys.ENTER).perform()

    browser.open(f"{url}/messages").find("[autofocus]").send_keys("admin")
    type_and_enter(Keys.TAB, PASSWORD)
    ActionChains(browser.driver).send_keys(Keys.TAB, Keys.ENTER).perform()  # Skip to the content.
    type_and_enter(Keys.TAB, "carol@partner.example")
    assert "Re: the patch" in browser.text and "Lunch" not in browser.text
    assert not is_dark()
    browser.prefer("dark")
    assert is_dark()
    browser.press("Light")
    assert not is_dark()
    browser.prefer("light")
    assert "邮件记录" in browser.press("Dark").press("中文").text and is_dark()
    assert "sender=carol" in browser.driver.current_url
    browser.resize(340, 700)
    pages = "/ /messages /quarantine /lists /check /accounts /audit".split()
    for path in *pages, f"/messages/{ids['hostile']}", console.user_path(ANN):
        assert browser.open(url + path).value("document.documentElement.scrollWidth") <= 340, path

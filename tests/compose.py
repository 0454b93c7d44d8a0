"""Build messages by hand, so that no mail library can hide the reader's mistakes."""

import base64
import random


def entity(body, *headers):
    parts = [part.encode() if isinstance(part, str) else part for part in (*headers, "", body)]
    return b"\r\n".join(parts)


def plain(body, *headers):
    return entity(body, *headers, "Content-Type: text/plain; charset=utf-8")


def html(body, *headers):
    return entity(body, *headers, "Content-Type: text/html; charset=utf-8")


def multipart(subtype, parts, *headers, boundary="cut"):
    line = f"--{boundary}".encode()
    body = b"".join(line + b"\r\n" + part + b"\r\n" for part in parts) + line + b"--\r\n"
    return entity(body, *headers, f'Content-Type: multipart/{subtype}; boundary="{boundary}"')


def nested(levels):
    message = plain("the innermost text")
    for level in range(levels):
        message = multipart("mixed", [message], boundary=f"level{level}x")
    return message


HAM_WORDS = "meeting agenda minutes review patch thanks tomorrow 会议 纪要 项目 同事 周报".split()
SPAM_WORDS = "winner prize cheap pills casino bonus urgent 发票 优惠 代开 中奖 贷款".split()


def toy_corpus(folder, each=30):
    """Write a corpus whose two labels share no words."""
    chance = random.Random(0)
    (folder / "data").mkdir(parents=True)
    index = []
    for number in range(2 * each):
        label, words = ("spam", SPAM_WORDS) if number % 2 else ("ham", HAM_WORDS)
        text = " ".join(chance.choices(words, k=chance.randint(6, 14)))
        message = plain(text, f"From: {number}@example.org", f"Subject: {chance.choice(words)}")
        (folder / f"data/{number}.eml").write_bytes(message)
        index.append(f"{label} data/{number}.eml\n")
    (folder / "index").write_text("".join(index))
    return folder


def with_file(name, content=b"harmless", text="The order is attached, as agreed.", *headers):
    file = entity(
        base64.encodebytes(content).replace(b"\n", b"\r\n"),
        "Content-Type: application/octet-stream",
        "Content-Transfer-Encoding: base64",
        f'Content-Disposition: attachment; filename="{name}"',
    )
    return multipart(
        "mixed", [plain(text), file], "From: ann@shop.example", "Subject: Order", *headers
    )

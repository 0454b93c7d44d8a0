"""Sum up a score's many features in a few sentences that anyone can follow."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from filterlib import Feature, Message, Part
from filterlib.reading.message import Place
from postsift.verdict import Reason, Verdict
from postsift.wording import verdicts
from postsift.wording.details import translated
from postsift.wording.phrase import Phrase

MAX_REASONS = 3
# A reason after the first is given only if it has at least this many points.
MIN_REASON_POINTS = 0.15
QUOTE_CHARS = 80
TERMS_FOR_QUOTE = 60

# A feature of the frame counts towards the first sentence whose pattern matches its name. In a
# sentence, {like} becomes "spam" or "good mail", and {0} is the pattern's group.
_SENTENCES = {
    r"Subject": Phrase("Its Subject is like those of {like}.", "主题与{like}的主题相似。"),
    r"From name": Phrase(
        "The sender's name is like those on {like}.", "发件人名称与{like}常用的名称相似。"
    ),
    r"in a link|sites linked|link: .*(?:page|fragment)$": Phrase(
        "Its links look like those in {like}.", "其中的链接与{like}中的链接相似。"
    ),
    r"sender: (?:a well-known name|name claims)": Phrase(
        "The sender uses a well-known name, but writes from somebody else's domain.",
        "发件人使用了知名机构的名称，却从别人的域名发信。",
    ),
    r"sender: name agrees": Phrase(
        "The sender's name matches the domain that it comes from.", "发件人名称与发信域名相符。"
    ),
    r"sender: name is unlike": Phrase(
        "The sender's name has nothing to do with the address.", "发件人名称与邮箱地址毫无关联。"
    ),
    r"sender: at a free": Phrase(
        "It comes from a free mail service, where anyone can get an address.",
        "邮件来自任何人都能注册的免费邮箱。",
    ),
    r"sender: a mail system": Phrase(
        "It comes from a mail system, as bounces do.", "邮件由邮件系统发出，与退信类似。"
    ),
    r"sender: (?:no address|not a valid)": Phrase(
        "It has no valid sender's address.", "没有有效的发件人地址。"
    ),
    r"sender: .*random letters": Phrase(
        "The sender's address looks like random letters.", "发件人地址像是随机拼凑的字母。"
    ),
    r"sender: under (\S+)": Phrase(
        "The sender's address ends in {0}, as is common in {like}.",
        "发件人地址以 {0} 结尾，这在{like}中很常见。",
    ),
    r"sender: ((?:at|on) .+)": Phrase("The sender's address is {0}.", "发件人地址属于{0}。"),
    r"Reply-To: another address": Phrase(
        "Replies would go to a free mailbox that is not the sender's.",
        "回复会发往发件人以外的一个免费邮箱。",
    ),
    r"Reply-To: another domain": Phrase(
        "Replies would go to another domain than the sender's.", "回复会发往与发件人不同的域名。"
    ),
    r"links?: .*shortener": Phrase(
        "A link goes through a shortener, which hides where it leads.",
        "有链接使用了短链接服务，看不出真实去向。",
    ),
    r"links?: .*open hosting": Phrase(
        "A link leads to a service where anyone can put up a page.",
        "有链接指向任何人都能发布网页的平台。",
    ),
    r"links?: (?:all )?at (a well-known domain|a university)": Phrase(
        "It links to {0}.", "链接指向{0}。"
    ),
    r"link: to an IP": Phrase("A link leads to a bare IP address.", "有链接直接指向 IP 地址。"),
    r"link: (?:hides|.*shown as another)": Phrase(
        "A link shows one site, but leads to another.", "有链接显示的是一个网站，实际却指向另一个。"
    ),
    r"link: .*carrying a mail": Phrase(
        "A link has a mail address built into it.", "有链接中嵌入了邮箱地址。"
    ),
    r"link: .*random letters": Phrase(
        "A link leads to a domain of random letters.", "有链接指向由随机字母组成的域名。"
    ),
    r"link: elsewhere, under (\S+)": Phrase(
        "A link leads to a site under {0}, as is common in {like}.",
        "有链接指向 {0} 下的网站，这在{like}中很常见。",
    ),
    r"links: none to": Phrase(
        "None of its links leads to the sender's own domain.", "所有链接都不指向发件人自己的域名。"
    ),
    r"links: (?:all|some) to": Phrase(
        "It links to the sender's own domain.", "链接指向发件人自己的域名。"
    ),
    r"attachment: can run": Phrase(
        "An attachment is of a kind that can run code.", "有附件属于可以运行代码的类型。"
    ),
    r"attachment: poses": Phrase(
        "An attachment's name makes it pass for a document.", "有附件借文件名伪装成文档。"
    ),
    r"attachment|file name": Phrase(
        "Its attachments are of a kind that is common in {like}.", "附件的类型在{like}中很常见。"
    ),
    r"HTML: images and hardly": Phrase(
        "It is nearly all pictures, with hardly any text.", "邮件几乎全是图片，没有什么文字。"
    ),
    r"HTML: more text hidden": Phrase(
        "It hides more text than it shows.", "隐藏的文字比显示的还多。"
    ),
    r"HTML": Phrase("Its formatting is like that of {like}.", "排版格式与{like}相似。"),
    r"contact handle": Phrase(
        "It gives a messenger handle, such as WeChat or WhatsApp.",
        "邮件中留有微信、WhatsApp 等即时通讯账号。",
    ),
    r"disguise: (.+)": Phrase("It disguises its words, with {0}.", "文字经过伪装：{0}。"),
}
_SPAM, _HAM = Phrase("spam", "垃圾邮件"), Phrase("good mail", "正常邮件")
_FRAME = Phrase(
    "Its sender, Subject, links or attachments are like those of {like}.",
    "发件人、主题、链接或附件与{like}相似。",
)
_LEARNED = Phrase(
    "It is like mail that was reported as {like} at this site.", "与本站报告过的{like}相似。"
)
_TYPICAL = Phrase("{where} is typical of {like}.", "{where}是典型的{like}写法。")
_QUOTED = Phrase("{where} is typical of {like}: “{0}”", "{where}是典型的{like}写法：“{0}”")
_NO_EVIDENCE = Phrase("Nothing in it stands out.", "没有明显的特征。")

_PATTERNS = [(re.compile(pattern), sentence) for pattern, sentence in _SENTENCES.items()]
_SENTENCE = re.compile(r"[^\n。！？]{4,200}?(?:[.!?](?=\s)|[。！？]|$)|[^\n]{200}", re.MULTILINE)
_URL = re.compile(r"https?://\S+")


class Itemised(NamedTuple):
    """What is known of a score while the message is at hand."""

    parts: Mapping[str, Sequence[Feature]]
    view: Message  # the one that was scored


def reasons(verdict: Verdict, itemised: Itemised | None = None) -> list[Phrase]:
    """What a helpdesk could read out: the strongest evidence on the side of the verdict."""
    if verdict.reason is not Reason.SCORE:
        return [verdicts.rule(verdict).as_sentence()]
    sign, like = (1, _SPAM) if verdict.spam else (-1, _HAM)
    subtotals = {finding.name: finding.points for finding in verdict.findings}
    points: dict[Phrase, float] = defaultdict(float)
    frame = itemised.parts.get(Part.FRAME, ()) if itemised else verdict.evidence
    for name, weight, _ in frame:
        for pattern, sentence in _PATTERNS:
            if found := pattern.match(name):
                points[sentence.format(*map(translated, found.groups()), like=like)] += weight
                break
    if not frame:
        points[_FRAME.format(like=like)] = subtotals.get(Part.FRAME.name, 0)
    points[_wording(itemised, sign, like)] = subtotals.get(Part.TEXT.name, 0)
    points[_LEARNED.format(like=like)] = subtotals.get(Part.SITE.name, 0)
    for finding in verdict.findings:
        if finding.name not in Part.__members__:
            points[verdicts.described(finding).as_sentence()] += finding.points
    ranked = sorted((s for s in points if sign * points[s] > 0), key=lambda s: -abs(points[s]))
    strong = [s for s in ranked[1:MAX_REASONS] if abs(points[s]) >= MIN_REASON_POINTS]
    return ranked[:1] + strong or [_NO_EVIDENCE]


def _wording(itemised: Itemised | None, sign: int, like: Phrase) -> Phrase:
    """Quote the sentence that holds the most telling terms."""
    parts, view = itemised or Itemised({}, Message())
    words = parts.get(Part.TEXT, ())
    telling = [f for f in words[:TERMS_FOR_QUOTE] if f.name[:1].isalnum() and f.name[1:]]

    def weight(sentence: str) -> float:
        return sign * sum([f.weight for f in telling if f.name in sentence])

    best = max(_SENTENCE.findall(_URL.sub("", view.text)), key=weight, default="")
    where = Phrase("Its wording", "正文措辞")
    if view.place is not Place.BODY:
        where = Phrase("The wording of {}", "{}的措辞").format(translated(view.place))
    if weight(best) <= 0:
        return _TYPICAL.format(where=where, like=like)
    quote = " ".join(best.split())
    quote = quote if len(quote) <= QUOTE_CHARS else quote[:QUOTE_CHARS].rsplit(" ", 1)[0] + "…"
    return _QUOTED.format(quote, where=where, like=like)

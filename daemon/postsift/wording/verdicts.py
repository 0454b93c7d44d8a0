"""Say what became of a message, which rule decided that, and what each finding was."""

from filterlib import Part
from postsift.symbols import Symbol
from postsift.verdict import Action, Finding, Reason, Undelivered, Verdict
from postsift.wording.details import translated
from postsift.wording.phrase import Phrase

OUTCOMES: dict[str, Phrase] = {
    Action.ACCEPT: Phrase("accepted", "已正常接收"),
    Action.TAG: Phrase("passed on, tagged as spam", "已标记为垃圾邮件并继续投递"),
    Action.REJECT: Phrase("refused by postsift", "已被 postsift 拒收"),
    Action.QUARANTINE: Phrase("held in the mail server's quarantine", "已扣留在邮件服务器的队列中"),
    Action.HOLD: Phrase("held in the quarantine", "已放入隔离区"),
    Action.SKIP: Phrase("passed on untouched", "已原样投递"),
    Action.UNSCANNED: Phrase("passed on, marked as unscanned", "已标记为未扫描并继续投递"),
    Undelivered.TEMPFAIL: Phrase(
        "deferred: the sender was told to try again", "暂未接收，已通知发件方稍后重试"
    ),
    Undelivered.REFUSED: Phrase(
        "refused by the next hop, not by postsift", "被下一跳服务器拒收，并非 postsift 拦截"
    ),
}
RULES = {
    Reason.GTUBE: Phrase(
        "it holds the GTUBE test string, which is always spam",
        "邮件含有 GTUBE 测试字符串，一律视为垃圾邮件",
    ),
    Reason.ALLOWED: Phrase("{} is on the allow list", "{} 在白名单中"),
    Reason.DENIED: Phrase("{} is on the deny list", "{} 在黑名单中"),
    Reason.LIMIT: Phrase("it is past a limit: {}", "邮件超出限制：{}"),
    Reason.AUTHENTICATED: Phrase(
        "its sender had logged in, so it was not scanned", "发件人已登录，因此未扫描"
    ),
    Reason.REPORT: Phrase(
        "one of our users sent it to the report address, so it was not scanned",
        "这是本站用户发往举报地址的邮件，因此未扫描",
    ),
    Reason.RELEASED: Phrase(
        "it was sent by the quarantine, so it was not scanned again",
        "邮件由隔离区发出，因此不再扫描",
    ),
    Reason.RATE: Phrase(
        "its sender's account is past the limit of {}", "发件账号超出了发信限额：{}"
    ),
    Reason.ERROR: Phrase("the scan failed: {}", "扫描失败：{}"),
    Reason.SIZE: Phrase(
        "it is larger than limits.message_bytes", "邮件大小超过 limits.message_bytes"
    ),
    Reason.DOMAIN: Phrase(
        "the recipient is not in the listener's domains, and postsift does not relay",
        "收件人不属于本站接收的域名，而 postsift 不做中继",
    ),
    Reason.RELAY: Phrase("the next hop could not be used: {}", "下一跳服务器不可用：{}"),
    Reason.SPOOL: Phrase(
        "there was no room to keep it during the scan: {}", "没有空间在扫描期间暂存邮件：{}"
    ),
}
_BELOW = Phrase("the score is below tag_at = {}", "评分低于标记阈值 tag_at = {}")
_TAGGED = Phrase("the score reaches tag_at = {}", "评分达到标记阈值 tag_at = {}")
_HELD = Phrase("the score reaches hold_at = {}", "评分达到隔离阈值 hold_at = {}")
_REFUSED = Phrase("the score reaches reject_at = {}", "评分达到拒收阈值 reject_at = {}")
_SPARED = Phrase(
    "{}; reject_at = {} does not apply on this path, or to some of the points",
    "{}；拒收阈值 reject_at = {} 不适用于这条投递路径，或不适用于其中部分分数",
)
_PARTS = {
    Part.TEXT.name: "正文用词",
    Part.FRAME.name: "发件人、主题、链接和附件",
    Part.LAYOUT.name: "排版",
    Part.BASELINE.name: "基础分",
    Part.SITE.name: "本站学习",
}


def rule(verdict: Verdict) -> Phrase:
    """Describe the policy rule that decided the verdict."""
    if verdict.reason is not Reason.SCORE or verdict.score is None:
        return RULES[verdict.reason].format(translated(verdict.detail))
    if verdict.action not in (Action.ACCEPT, Action.TAG):
        for finding in verdict.findings:
            if finding.name in (Symbol.REFUSED_FILE.name, Symbol.HELD_FILE.name):
                return described(finding)
    if verdict.action is Action.HOLD:
        return _HELD.format(verdict.hold_at)
    if verdict.score < verdict.tag_at:
        return _BELOW.format(verdict.tag_at)
    if verdict.action in (Action.REJECT, Action.QUARANTINE):
        return _REFUSED.format(verdict.reject_at)
    tagged = _TAGGED.format(verdict.tag_at)
    if verdict.score < verdict.reject_at:
        return tagged
    return _SPARED.format(tagged, verdict.reject_at)


def described(finding: Finding) -> Phrase:
    if finding.name in _PARTS:
        return Phrase(finding.label, _PARTS[finding.name])
    return translated(finding.detail or finding.name)

"""Translate the details that the checks write in English, and that the history keeps so."""

import re

from filterlib.hazards import Hazard
from filterlib.reading.message import Place
from postsift.symbols import Symbol
from postsift.wording.phrase import Phrase

_SYMBOLS = {
    Symbol.UNREAD_CONTENT: "部分内容过长或结构过于复杂，未能读取",
    Symbol.BURIED_TEXT: "非文字内容过多，正文可能被刻意藏在其后",
    Symbol.PASSWORD_FORM: "邮件中有索要密码的表单",
    Symbol.ATTACHED_SCRIPT: "附带的网页或图片中含有脚本",
    Symbol.RULES_CUT_SHORT: "本站的规则在这封邮件上耗时过长，未能执行完",
    Symbol.DANGEROUS_FILE: "附件中含有{}",
    Symbol.MACRO_DOCUMENT: "附件中含有带宏的文档",
    Symbol.ENCRYPTED_ARCHIVE: "附件中含有加密的压缩包，无法检查",
    Symbol.UNEXAMINED_FILES: "部分附件无法检查",
    Symbol.HELD_FILE: "本站会隔离 {} 类型的文件",
    Symbol.REFUSED_FILE: "本站不接收 {} 类型的文件",
    Symbol.SENDER_VERIFIED: "SPF 或 DKIM 证实邮件确实来自发件人的域名",
    Symbol.SENDER_UNVERIFIED: "SPF 和 DKIM 都无法证实邮件来自发件人的域名",
    Symbol.SPF_FAIL: "SPF 记录表明，发信服务器无权代表信封发件人发信",
    Symbol.DKIM_FAIL: "发件人域名的 DKIM 签名未通过验证",
    Symbol.DMARC_FAIL: "未通过 DMARC 验证，且发件人的域名要求不要信任此类邮件",
    Symbol.CLIENT_LISTED: "发信服务器被列入 DNS 名单 {}",
    Symbol.SENDER_LISTED: "发件人的域名被列入 DNS 名单 {}",
    Symbol.LINK_LISTED: "邮件链接的域名被列入 DNS 名单 {}",
    Symbol.OWN_DOMAIN_FORGED: "自称来自本单位域名，实际却从外部发来",
    Symbol.OWN_DOMAIN_BY_LIST: "自称来自本单位域名，且是经外部转发回来的",
    Symbol.OWN_ADDRESS_AS_NAME: "把本单位的邮箱地址用作发件人名称",
    Symbol.PROTECTED_NAME: "使用了“{}”的名字，却不是其本人的邮箱",
    Symbol.LOOKALIKE_DOMAIN: "发件人的域名在仿冒 {}",
    Symbol.REPLY: "这是对本站用户所发邮件的回复",
    Symbol.KNOWN_CORRESPONDENT: "发件人已通过验证，且本站用户曾给对方写过信",
}
# Each {} stands for a particular, which is translated in its turn. The first match is taken.
_CHINESE: dict[str, str] = {symbol.detail: chinese for symbol, chinese in _SYMBOLS.items()} | {
    Hazard.PROGRAM: "可执行程序",
    Hazard.SCRIPT: "脚本",
    Hazard.SHORTCUT: "快捷方式",
    Hazard.DISK_IMAGE: "磁盘映像",
    Hazard.DISGUISED_NAME: "用文件名掩盖真实类型的文件",
    Hazard.MACROS: "带宏的文档",
    Hazard.ENCRYPTED_ARCHIVE: "加密的压缩包",
    Hazard.UNLISTED: "无法检查的文件",
    Place.BODY: "正文",
    Place.ALTERNATIVE: "仅部分邮件程序会显示的版本",
    Place.UNSURE: "仅在部分屏幕上显示的文字",
    Place.HIDDEN: "隐藏文字",
    Place.ATTACHMENT: "附件",
    Place.END: "超长正文的结尾",
    "it matches a rule of this site": "命中了本站的自定义规则",
    "{} is on the allow list, but is not the address in From": (
        "{} 在白名单中，但它不是邮件显示的发件人"
    ),
    "{} is on the allow list, but {}": "{} 在白名单中，但{}",
    "this site has neither a resolver nor a verifier": "本站既未设置 resolver，也未设置 verifier",
    "no DKIM, SPF or DMARC check passed for the domain in From": (
        "发件人的域名未通过 DKIM、SPF、DMARC 中的任何一项验证"
    ),
    "{} reports no DKIM, SPF or DMARC pass for the domain in From": (
        "据 {} 报告，发件人的域名未通过 DKIM、SPF、DMARC 中的任何一项验证"
    ),
    "no verifier is known to have run before postsift on this path": "邮件到达前未经过发件人验证",
    "larger than {} bytes": "大于 {} 字节",
    "{} recipients an hour": "每小时 {} 个收件人",
    "more than {} levels of MIME nesting": "MIME 嵌套超过 {} 层",
    "more than {} MIME parts": "MIME 部分超过 {} 个",
    "more than {} MiB of MIME headers": "MIME 头部超过 {} MiB",
    "more than {} headers": "邮件头字段过多（{}）",
    "too many header and boundary lines for its size": "头部行和分隔行过多",
    "at a free service": "免费邮箱服务",
    "at a link shortener": "短链接服务",
    "on open hosting": "任何人都能使用的托管服务",
    "at a university": "高校域名",
    "at a well-known domain": "知名域名",
    "at a little-known domain": "少见的域名",
    "a well-known domain": "知名网站",
    "a university": "高校网站",
    "invisible characters inside words": "在词语中夹杂不可见字符",
    "look-alike letters inside words": "在单词中混入形近字母",
    "mathematical or circled letters": "使用数学字母或带圈字母",
    "Han characters set apart": "把汉字逐个隔开",
}
_PATTERNS = [
    (re.compile(re.escape(english).replace(r"\{\}", "(.+?)")), chinese)
    for english, chinese in _CHINESE.items()
    if "{}" in english
]


def translated(detail: str) -> Phrase:
    """A detail that is not ours, such as that of a site's rule, is the same in both languages."""
    return Phrase(str(detail), _in_chinese(detail))


def _in_chinese(detail: str) -> str:
    if detail in _CHINESE:
        return _CHINESE[detail]
    if all(item in _CHINESE for item in detail.split(" and ")):
        return "和".join(_CHINESE[item] for item in detail.split(" and "))
    for pattern, chinese in _PATTERNS:
        if found := pattern.fullmatch(detail):
            return chinese.format(*map(_in_chinese, found.groups()))
    return detail

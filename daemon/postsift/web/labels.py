"""Name the things that pages show, and format their times and sizes."""

import time
from collections.abc import Callable

from postsift.store.accounts import Role
from postsift.store.audit import Deed, Via
from postsift.store.kept import Fate
from postsift.verdict import Action, Undelivered
from postsift.wording.phrase import Phrase

OUTCOMES: dict[str, Phrase] = {
    Action.ACCEPT: Phrase("Accepted", "已接收"),
    Action.TAG: Phrase("Tagged", "已标记"),
    Action.HOLD: Phrase("Held", "已隔离"),
    Action.REJECT: Phrase("Rejected", "已拒收"),
    Action.QUARANTINE: Phrase("Held by MTA", "服务器扣留"),
    Action.SKIP: Phrase("Skipped", "已跳过"),
    Action.UNSCANNED: Phrase("Unscanned", "未扫描"),
    Undelivered.TEMPFAIL: Phrase("Deferred", "暂缓接收"),
    Undelivered.REFUSED: Phrase("Next hop refused", "下一跳拒收"),
}
WOULD_BE: dict[str, Phrase] = {
    Action.ACCEPT: Phrase("accepted", "正常接收"),
    Action.TAG: Phrase("tagged as spam", "标记为垃圾邮件"),
    Action.HOLD: Phrase("held in the quarantine", "隔离"),
    Action.REJECT: Phrase("rejected", "拒收"),
    Action.QUARANTINE: Phrase("held by the mail server", "邮件服务器扣留"),
    Action.SKIP: Phrase("passed on untouched", "原样投递"),
    Action.UNSCANNED: Phrase("passed on unscanned", "标记为未扫描"),
}
FATES = {
    Fate.HELD: Phrase("Waiting", "待处理"),
    Fate.REFUSED: Phrase("Rejected", "已拒收"),
    Fate.UNSURE: Phrase("May have been delivered", "可能已投递"),
    Fate.RELEASED: Phrase("Released", "已放行"),
    Fate.DELETED: Phrase("Deleted", "已删除"),
}
ROLES = {
    Role.HELPDESK: Phrase("Helpdesk", "服务台"),
    Role.ADMINISTRATOR: Phrase("Administrator", "管理员"),
}
VIAS = {
    Via.PAGE: Phrase("Console", "控制台"),
    Via.API: Phrase("API", "API"),
    Via.LINK: Phrase("User's page", "用户页面"),
    Via.SHELL: Phrase("Command", "命令行"),
}
DEEDS = {
    Deed.LOG_IN: Phrase("Logged in", "登录"),
    Deed.RELEASE: Phrase("Released", "放行"),
    Deed.DELETE: Phrase("Deleted", "删除"),
    Deed.DOWNLOAD: Phrase("Downloaded", "下载"),
    Deed.TEACH_SPAM: Phrase("Taught as spam", "学习为垃圾邮件"),
    Deed.TEACH_HAM: Phrase("Taught as wanted", "学习为正常邮件"),
    Deed.UNDO_CORRECTION: Phrase("Undid a correction", "撤销纠正"),
    Deed.PURGE_CORRECTIONS: Phrase("Erased corrections", "清除纠正"),
    Deed.ALLOW: Phrase("Allowed", "加入白名单"),
    Deed.DENY: Phrase("Denied", "加入黑名单"),
    Deed.UNLIST: Phrase("Removed from the lists", "移出名单"),
    Deed.USER_LINK: Phrase("Made a user's link", "生成用户链接"),
    Deed.LOGIN_LINK: Phrase("Made a log-in link", "生成登录链接"),
    Deed.ADD_ACCOUNT: Phrase("Added an account", "添加账号"),
    Deed.SET_ROLE: Phrase("Changed a role", "更改角色"),
    Deed.SET_PASSWORD: Phrase("Changed a password", "更改密码"),
    Deed.REMOVE_ACCOUNT: Phrase("Removed an account", "删除账号"),
    Deed.ADD_TOKEN: Phrase("Made a token", "创建令牌"),
    Deed.REVOKE_TOKEN: Phrase("Revoked a token", "吊销令牌"),
}
ON_MESSAGES = (Deed.RELEASE, Deed.DELETE, Deed.DOWNLOAD, Deed.TEACH_SPAM, Deed.TEACH_HAM)
VITALS = {
    "database": Phrase("Database", "数据库"),
    "model": Phrase("Model", "模型"),
    "quarantine": Phrase("Quarantine", "隔离区"),
    "last_message": Phrase("Last message", "最近一封邮件"),
    "workers": Phrase("Workers", "工作进程"),
    "faults": Phrase("Faults", "故障"),
}
STATES = {
    "ok": Phrase("Good", "正常"),
    "warning": Phrase("Warning", "警告"),
    "failed": Phrase("Failed", "故障"),
}


def audit_detail(deed: Deed, detail: str) -> Phrase:
    """The record holds a role by its stored name. Any other detail is shown as it is."""
    if deed in (Deed.ADD_ACCOUNT, Deed.SET_ROLE) and detail in ROLES:
        return ROLES[Role(detail)]
    return Phrase(detail, detail)


def size_text(size: float) -> str:
    for unit in "B", "KiB", "MiB", "GiB":
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.1f}".removesuffix(".0") + f" {unit}"


def time_text(seconds: float, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(form, time.localtime(seconds))


def time_zone() -> str:
    offset = time.strftime("%z")
    return f"UTC{offset[:3]}:{offset[3:]}".removesuffix("+00:00")


FILTERS: dict[str, Callable[..., object]] = {
    "size": size_text,
    "time": time_text,
    "number": "{:,}".format,
    "pairs": lambda names: [(name, name) for name in names],  # as a menu's values and texts
}

"""Keep text from mail inert in terminals, logs and reports."""


def printable(text: str) -> str:
    """Escape what could move a cursor, forge a line or reorder its neighbours."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

"""Describe a bug for the log."""


def locate(error: BaseException) -> str:
    """Name an exception and where it was raised. Its own text is left out: it may quote mail."""
    place = ""
    trace = error.__traceback__
    while trace:
        place = f" at {trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}"
        trace = trace.tb_next
    return type(error).__name__ + place

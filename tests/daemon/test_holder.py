"""Mail that is to be held does not queue behind a store that hangs."""

import asyncio
import contextlib
import threading

from postsift.protocols import holding
from servers.base import PATIENCE_SECONDS


def test_only_the_first_message_waits_for_a_store_that_hangs(tmp_path, monkeypatch):
    answers, stored = threading.Event(), []

    def hold(db, message, max_bytes):
        answers.wait(PATIENCE_SECONDS)
        stored.append(message)

    async def hold_several(holder):
        first, second = (asyncio.create_task(holder.hold(name, 1)) for name in ("a", "b"))
        assert "is slow" in await second
        assert "is slow" in await holder.hold("c", 1)
        answers.set()
        assert (await first, await holder.hold("d", 1)) == ("", "")

    monkeypatch.setattr(holding.kept, "hold", hold)
    with contextlib.closing(holding.Holder(tmp_path)) as holder:
        asyncio.run(hold_several(holder))
    assert stored == ["a", "d"]

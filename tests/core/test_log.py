"""The log's filters belong to a thread."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Barrier

from pumacli.core.log import log, muted, recorded


def test_threads_keep_their_messages_apart():
    together = Barrier(3)

    def work(name):
        with recorded() as messages, muted() if name == "quiet" else nullcontext():
            together.wait()
            log.info(name)
            together.wait()
        return [text for _, text in messages]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, ["pump", "fan", "quiet"])) == [["pump"], ["fan"], []]

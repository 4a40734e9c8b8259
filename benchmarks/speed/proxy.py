"""A proxy on loopback that holds back a server's replies, as distance would."""

from __future__ import annotations

import asyncio
import contextlib
import multiprocessing
import selectors
import socket
from collections import deque
from collections.abc import Iterator


class _End(asyncio.Protocol):
    """One end of a connection, which passes what it gets to the other, in order."""

    def __init__(self, delay: float) -> None:
        self.other: asyncio.WriteTransport
        self._delay, self._held = delay, deque[bytes]()

    def data_received(self, data: bytes) -> None:
        self._held.append(data)
        asyncio.get_running_loop().call_later(self._delay, self._pass_on)

    def connection_lost(self, error: Exception | None) -> None:
        self.data_received(b"")

    def _pass_on(self) -> None:
        data = self._held.popleft()
        self.other.write(data) if data else self.other.close()


async def _relay(listener: socket.socket, server: tuple[str, int], delay: float) -> None:
    loop = asyncio.get_running_loop()
    while True:
        near, _ = await loop.sock_accept(listener)
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        up, down = _End(0), _End(delay)
        up.other, _ = await loop.create_connection(lambda: down, *server)  # noqa: B023
        down.other, _ = await loop.connect_accepted_socket(lambda: up, near)  # noqa: B023


def _serve(listener: socket.socket, server: tuple[str, int], delay: float) -> None:
    listener.setblocking(False)
    # The default selector rounds each wait up to a whole millisecond.
    loop = asyncio.SelectorEventLoop(selectors.SelectSelector())
    loop.run_until_complete(_relay(listener, server, delay))


@contextlib.contextmanager
def delayed(host: str, port: int, seconds: float) -> Iterator[int]:
    """Give the port of a proxy, in a process of its own, that adds `seconds` to a round trip."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listener, (host, port), seconds), daemon=True
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()

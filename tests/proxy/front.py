"""The servers inside the private network: a TLS front for every host, the simulators, and a user's own proxy.

network.py starts this program in a new namespace, and calls the methods of `Control` with lines of JSON.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import fcntl
import json
import re
import socket
import ssl
import struct
import subprocess
import sys
import urllib.request
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness import TIMEOUT_SECONDS, Simulator

Handler = Callable[[StreamReader, StreamWriter], Awaitable[None]]
ADDRESS, PORTS = "127.0.0.2", (443, 8443, 9443)
OTHER_HOSTS_REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class Front:
    """Ends TLS, records each request, and passes its bytes to the simulator of the host that it names."""

    def __init__(self, simulator_ports: dict[str, int]) -> None:
        self.simulator_ports = simulator_ports
        self.arrivals: list[dict[str, object]] = []

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        head, body = await self.read_request(reader, writer)
        port = self.simulator_ports.get(header(head, "host").partition(":")[0])
        while port is None:
            writer.write(OTHER_HOSTS_REPLY)
            await self.read_request(reader, writer)
        replies, simulator = await asyncio.open_connection("127.0.0.1", port)
        passing_replies = asyncio.create_task(copy(replies, writer))
        with contextlib.closing(simulator), contextlib.ExitStack() as cleanup:
            cleanup.callback(passing_replies.cancel)
            simulator.write(head + body)
            while not header(head, "upgrade"):
                head, body = await self.read_request(reader, writer)
                simulator.write(head + body)
            await asyncio.gather(copy(reader, simulator), passing_replies)

    async def read_request(self, reader: StreamReader, writer: StreamWriter) -> tuple[bytes, bytes]:
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(header(head, "content-length") or 0))
        self.arrivals.append(
            {
                "source": writer.get_extra_info("peername")[0],
                "server_name": writer.get_extra_info("ssl_object").server_name,
                "port": writer.get_extra_info("sockname")[1],
                "head": head.decode("latin-1"),
                "body": body.decode("latin-1"),
            }
        )
        return head, body


class UserProxy:
    """A CONNECT proxy that wants a login. Its connections come from its own address."""

    def __init__(self, url: str) -> None:
        self.url = urlsplit(url)
        self.login = base64.b64encode(unquote(f"{self.url.username}:{self.url.password}").encode()).decode()

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        if header(head, "proxy-authorization") != f"Basic {self.login}":
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return
        host, port = head.split()[1].decode().split(":")
        replies, server = await asyncio.open_connection(host, port, local_addr=(self.url.hostname, 0))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, server), copy(replies, writer))


class Control:
    """What network.py may ask for."""

    def __init__(self, front: Front, urls: dict[str, str]) -> None:
        self.front, self.urls = front, urls

    async def simulators(self) -> dict[str, str]:
        return self.urls

    async def take_arrivals(self) -> list[dict[str, object]]:
        arrivals, self.front.arrivals = self.front.arrivals, []
        return arrivals

    async def ask(self, url: str, method: str, body: object) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, method=method)
        return await asyncio.to_thread(
            lambda: json.load(urllib.request.urlopen(request, None, TIMEOUT_SECONDS))
        )


def header(head: bytes, name: str) -> str:
    found = re.search(rf"(?i)\r\n{name}: *(.*?)\r\n", head.decode("latin-1"))
    return found[1] if found else ""


async def copy(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (data := await reader.read(1 << 16)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()


def until_hang_up(serve: Handler) -> Handler:
    async def serve_and_close(reader: StreamReader, writer: StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            await serve(reader, writer)

    return serve_and_close


def set_up_namespace(folder: Path, files: dict[str, str]) -> None:
    """Brings loopback up, and covers each of `files` with new contents that only this namespace sees."""
    with socket.socket() as any_socket:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("this program must run in a network namespace of its own")
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    for number, (path, contents) in enumerate(files.items()):
        cover = folder / f"cover-{number}"
        cover.write_text(contents)
        subprocess.run(["mount", "--no-mtab", "--bind", cover, path], check=True)


async def serve(folder: Path, hosts: dict[str, str | None], urls: dict[str, str], proxy: UserProxy) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "hosts.pem")
    context.sni_callback = lambda connection, name, _: setattr(connection, "server_name", name)
    front = Front({host: urlsplit(urls[venue]).port for host, venue in hosts.items() if venue})
    for port in PORTS:
        await asyncio.start_server(until_hang_up(front.serve), ADDRESS, port, ssl=context, backlog=1024)
    await asyncio.start_server(until_hang_up(proxy.serve), proxy.url.hostname, proxy.url.port)
    control = Control(front, urls)
    print("ready", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, *arguments = json.loads(line)
        try:
            reply = {"result": await getattr(control, method)(*arguments)}
        except (OSError, ValueError) as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply), flush=True)


def main() -> None:
    folder = Path(sys.argv[1])
    settings = json.loads((folder / "network.json").read_text())
    set_up_namespace(folder, settings["files"])
    with contextlib.ExitStack() as simulators:
        urls: dict[str, str] = {}
        for venue, flags in settings["venues"].items():
            urls |= simulators.enter_context(Simulator(venue, *flags)).bases
        asyncio.run(serve(folder, settings["hosts"], urls, UserProxy(sys.argv[2])))


if __name__ == "__main__":
    main()

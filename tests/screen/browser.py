"""Headless Chromium, driven over its DevTools socket."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import TIMEOUT_SECONDS
from websockets.sync.client import ClientConnection, connect

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--remote-debugging-port=0",
)


class Browser:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in "Runtime", "Log", "Network":
            self.send(f"{domain}.enable")

    def send(self, method: str, **params: Any) -> Any:
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params, **self._session}))
        while (message := json.loads(self._socket.recv(TIMEOUT_SECONDS))).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, url: str) -> None:
        self.send("Page.navigate", url="about:blank")
        self.events.clear()
        self.send("Page.navigate", url=url)

    def look_like(self, width: int, scheme: str, height: int = 800, scale: float = 1) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def value(self, expression: str) -> Any:
        found = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def text_with(self, *phrases: str) -> str:
        """The page's text, once it holds all of these."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            text: str = self.value("document.body?.innerText ?? ''")
            if all(phrase in text for phrase in phrases):
                return text
            assert time.monotonic() < deadline, (phrases, text, self.faults())
            time.sleep(0.05)

    def faults(self) -> list[Any]:
        """Uncaught errors, and whatever the page's own policy has blocked."""
        return [
            event["params"]
            for event in self.events
            if event["method"] == "Runtime.exceptionThrown"
            or event["params"].get("entry", {}).get("source") == "security"
        ]

    def urls_asked(self) -> set[str]:
        requests = (event for event in self.events if event["method"] == "Network.requestWillBeSent")
        return {event["params"]["request"]["url"] for event in requests}

    def screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium(profile: Path) -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "these tests need Chromium on PATH"
    # Chromium does not start as root with its sandbox on.
    command = [program, *FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            file, deadline = profile / "DevToolsActivePort", time.monotonic() + 2 * TIMEOUT_SECONDS
            while len(address := file.read_text().split() if file.exists() else []) < 2:
                assert process.poll() is None and time.monotonic() < deadline, "Chromium did not start"
                time.sleep(0.05)
            url = f"ws://127.0.0.1:{address[0]}{address[1]}"
            with connect(
                url, max_size=None, max_queue=None, proxy=None, open_timeout=TIMEOUT_SECONDS
            ) as socket:
                yield Browser(socket)
        finally:
            process.terminate()

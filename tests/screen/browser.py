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

DESKTOP, PHONE = 1200, 390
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
        self.look_like(DESKTOP, "light")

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

    def reset(self) -> None:
        """Leaves the page, and forgets all that a test has set."""
        self.value("try { localStorage.clear(); sessionStorage.clear() } catch {}")
        self.open("about:blank")
        self.look_like(DESKTOP, "light")

    def look_like(self, width: int, scheme: str, height: int = 800, scale: float = 1) -> None:
        self.send("Emulation.setTouchEmulationEnabled", enabled=width <= PHONE)
        screen = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def value(self, expression: str) -> Any:
        found = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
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

    def until(self, expression: str) -> Any:
        """The value of an expression, once it is true."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (found := self.value(expression)):
            assert time.monotonic() < deadline, (expression, self.text_with(), self.faults())
            time.sleep(0.02)
        return found

    def texts(self, selector: str) -> list[str]:
        return list(self.value(f"{_all(selector)}.map((node) => node.innerText)"))

    def place_of(self, selector: str, text: str = "", across: float = 0.5) -> dict[str, float]:
        """Scrolls to the first such element that holds `text`, and gives a point in it."""
        place = self.until(f"""(() => {{
            const node = {_all(selector)}.find((node) => node.textContent.includes({json.dumps(text)}));
            node?.scrollIntoView({{ block: "center" }});
            const box = node?.getBoundingClientRect();
            return box && {{ x: box.left + box.width * {across}, y: box.top + box.height / 2 }};
        }})()""")
        return dict(place)

    def click(self, selector: str, text: str = "") -> None:
        place = self.place_of(selector, text)
        for kind in "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def point_at(self, selector: str, across: float) -> None:
        self.send("Input.dispatchMouseEvent", type="mouseMoved", **self.place_of(selector, across=across))

    def touch(self, kind: str, *places: dict[str, float]) -> None:
        self.send("Input.dispatchTouchEvent", type=kind, touchPoints=places)

    def press(self, key: str) -> None:
        text = {"text": "\r", "windowsVirtualKeyCode": 13} if key == "Enter" else {}
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, **text)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key)

    def clipboard(self) -> str:
        self.send("Browser.grantPermissions", permissions=["clipboardReadWrite"])
        return str(self.value("navigator.clipboard.readText()"))

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Puts another tab in front of this one."""
        other = self.send("Target.createTarget", url="about:blank")
        try:
            self.until("document.hidden")
            yield
        finally:
            self.send("Target.closeTarget", **other)
            self.send("Page.bringToFront")

    def faults(self) -> list[Any]:
        """Uncaught errors, and whatever the page's own policy has blocked."""
        return [
            event["params"]
            for event in self.events
            if event["method"] == "Runtime.exceptionThrown"
            or event["params"].get("entry", {}).get("source") == "security"
        ]

    def urls_asked(self) -> list[str]:
        requests = (event for event in self.events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in requests]

    def screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


def _all(selector: str) -> str:
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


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

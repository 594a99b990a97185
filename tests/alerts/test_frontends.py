"""Each way of using Tidegate sends alerts, even from a program that meets a ban and ends at once."""

import signal
import sys
from pathlib import Path

import pytest
from harness import Gateway, Simulator, binary
from hook.support import eventually, run, script
from proxy.network import DIRECT, OTHER_HOST, THROUGH_USER_PROXY, USER_PROXY, Network
from screen.support import call

from .receiver import SECRET, Receiver
from .support import LONG_BAN, program

CLIENT = 'harness.client("binance", {"binance": sys.argv[1]}, keys=False)'
PYTHON_BOTS = {
    "attach": f"tidegate.attach({CLIENT}).publicGetTime()",
    "own store": f"tidegate.attach({CLIENT}, store='sqlite:own').publicGetTime()",
    "memory": f"tidegate.attach({CLIENT}, store='memory').publicGetTime()",
    "limiter": "tidegate.Limiter('binance').try_acquire('GET', '/api/v3/time').finish(418)",
    "store": "tidegate.Limiter('binance', tidegate.Store('sqlite:own')).try_acquire('GET', '/').finish(418)",
}


@pytest.mark.parametrize("bot", PYTHON_BOTS)
def test_a_python_script_alerts_by_the_users_file(
    bot: str, spot: Simulator, receiver: Receiver, user_file: Path
) -> None:
    user_file.write_text(f"notify = '{receiver.url}'")
    spot.ban(LONG_BAN)
    ended = run([sys.executable, script(f"import harness, sys, tidegate\n{PYTHON_BOTS[bot]}"), spot.url])
    assert len(receiver.alerts("banned")) == 1, ended.stderr
    assert "binance" in receiver.alerts("banned")[0]["text"]


def test_a_rust_bot_alerts_by_the_variable(
    spot: Simulator, receiver: Receiver, user_file: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    user_file.write_text(f"notify = '{receiver.url}/replaced'")
    monkeypatch.setenv("TIDEGATE_NOTIFY", f"{receiver.url}/1, {receiver.url}/2\n{receiver.url}/1")
    spot.ban(LONG_BAN)
    ended = run([binary().parent / "examples/frontend_bot", "tower", "shared", spot.url])
    assert sorted(post.target for post in receiver.taken) == [f"/{SECRET}/1", f"/{SECRET}/2"], ended.stderr
    assert len(receiver.alerts("banned")) == 2


def test_a_hooked_bot_under_run_alerts_once_by_the_flags_file(spot: Simulator, receiver: Receiver) -> None:
    Path("other.toml").write_text(f"notify = ['{receiver.url}']")
    spot.ban(LONG_BAN)
    bot = script(f"import harness, os, sys\nos.chdir('/')\n{CLIENT}.publicGetTime()")
    ended = run([binary(), "run", "--config=other.toml", "--bot=grid", "--", sys.executable, bot, spot.url])
    assert [alert["bot"] for alert in receiver.alerts("banned")] == ["grid"], ended.stderr
    assert SECRET not in ended.stderr


@pytest.mark.parametrize(("no_proxy", "source"), [("", THROUGH_USER_PROXY), (OTHER_HOST, DIRECT)])
@pytest.mark.parametrize("client", ["curl", "hook"])
def test_under_run_an_alert_goes_over_https_by_the_users_own_route(
    client: str, no_proxy: str, source: str
) -> None:
    """The hooked bot has to send the alert itself: its store is in memory, and its run's proxy is dead."""
    dead_proxy = [f"{name}=http://127.0.0.1:1" for name in ("HTTPS_PROXY", "TIDEGATE_PROXY_URL")]
    hooked = "import ccxt; ccxt.binance().publicGetTime()"
    command = {
        "curl": ["--", "curl", "--silent", "https://api.binance.com/api/v3/time"],
        "hook": ["--store", "memory", "--", "env", *dead_proxy, sys.executable, "-c", hooked],
    }[client]
    with Network() as network:
        (file := network.folder / ".config/tidegate/tidegate.toml").parent.mkdir(parents=True)
        file.write_text(f"notify = 'https://me:{SECRET}@{OTHER_HOST}/alerts'")
        network.simulators["binance"].ban(LONG_BAN)
        variables = {"HTTPS_PROXY": USER_PROXY, "NO_PROXY": no_proxy}
        ended = network.run(binary(), "run", *command, variables=variables)
        posts = [post for post in network.take_arrivals() if post.server_name == OTHER_HOST]
    assert [(post.source, '"banned"' in post.body) for post in posts] == [(source, True)], ended.stderr
    assert any(header.lower().startswith("authorization: basic ") for header in posts[0].headers)
    assert OTHER_HOST not in ended.stderr


def test_a_gateway_takes_new_receivers_at_sighup_and_alerts_when_a_ban_runs_out(
    spot: Simulator, receiver: Receiver, user_file: Path, tmp_path: Path
) -> None:
    log = tmp_path / "log"

    def reload(text: str, answer: str) -> None:
        user_file.write_text(text)
        gateway.child.send_signal(signal.SIGHUP)
        eventually(lambda: answer in log.read_text())

    user_file.write_text(f"notify = '{receiver.url}/old'")
    with log.open("w") as file, Gateway(tmp_path, {"binance": spot.url}, log=file) as gateway:
        reload(f"notify = '{receiver.url}/new'", "has been reloaded")
        reload(f"\nnotify = 'ftp://host/{SECRET}'", f"the old one stays: {user_file}:2: notify: ")
        spot.ban(2)
        eventually(lambda: call(gateway, "/binance/api/v3/time")[0].status == 418)
        started, ended = receiver.wait_for("banned"), receiver.wait_for("banned", "ended")
    assert {post.target for post in receiver.tries} == {f"/{SECRET}/new"}
    assert ended["id"] == started["id"] and ended["text"].startswith("Ended after ")
    assert SECRET not in log.read_text()


def test_commands_that_only_inspect_send_nothing(
    spot: Simulator, receiver: Receiver, user_file: Path, tmp_path: Path
) -> None:
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        spot.ban(LONG_BAN)
        call(gateway, "/binance/api/v3/time")
    user_file.write_text(f"notify = '{receiver.url}'")
    commands = [["status"], ["events"], ["guard", "list"], ["check", str(user_file)], ["resume", "binance"]]
    printed = "".join(program(*command) for command in commands)
    assert "has banned" in printed and f"Alerts go to the webhook at {receiver.address}." in printed
    assert receiver.tries == [] and SECRET not in printed


def test_each_service_gets_its_own_format_and_a_name_stays_text(
    spot: Simulator, receiver: Receiver, user_file: Path
) -> None:
    name, base = "@everyone <!channel> *b*", f"http://{receiver.address}"
    paths = ["/services/T1/B2/x", "/api/webhooks/1/x", "/bot1:x/sendMessage?chat_id=5"]
    user_file.write_text(f"notify = {[*(base + path for path in paths), f'ntfy+{base}/topic']}")
    spot.ban(LONG_BAN)
    bot = f"import harness, sys, tidegate\ntidegate.attach({CLIENT}, bot={name!r}).publicGetTime()"
    run([sys.executable, script(bot), spot.url])
    discord, telegram, slack, ntfy = sorted(receiver.taken, key=lambda post: post.target)
    assert "@everyone &lt;!channel&gt; *b*" in slack.json["blocks"][1]["text"]["text"]
    assert r"\@everyone \<!channel\> \*b\*" in discord.json["content"]
    assert name in telegram.json["text"] and telegram.json["chat_id"] == "5"
    assert name in ntfy.body and ntfy.headers["Title"] == "Banned"

"""Bots that `tidegate run` does not start use `tidegate serve` as their proxy."""

from subprocess import PIPE

from harness import binary
from hook.support import eventually

from .network import OTHER_HOST, THROUGH_USER_PROXY, Network
from .support import admitted, run_clients, start_known_ban

CLIENTS = [
    *("requests_plain", "requests_no_env", "httpx_sync", "aiohttp_plain", "ccxt_sync", "ccxt_async"),
    *("node_fetch", "node_axios", "curl"),
]


def test_the_variables_that_setup_prints_protect_every_client(network: Network) -> None:
    with network.start(binary(), "serve", stdout=PIPE) as gateway:
        try:
            assert "listening on" in gateway.stdout.readline()
            printed = network.run(binary(), "setup", "proxy", "--bot", "ann")
            assert printed.returncode == 0, printed.stderr
            (network.folder / "proxy.sh").write_text(printed.stdout)
            with_variables = ["sh", "-c", '. ./proxy.sh && exec "$@"', "launcher"]

            others = [
                f"{client}@{OTHER_HOST}" for client in ("requests_plain", "httpx_sync", "node_fetch", "curl")
            ]
            outcome = run_clients(network, [*CLIENTS, "websockets", *others], with_variables)
            assert (outcome.errors, outcome.stderr) == ({}, "")
            eventually(lambda: admitted(network) == {"ann": len(CLIENTS) + 1})

            own = run_clients(network, ["requests_proxy", "requests_pinned"], with_variables)
            assert (own.errors, own.sources["requests_proxy"]) == ({}, THROUGH_USER_PROXY)
            assert "api.binance.com past Tidegate" in own.stderr

            start_known_ban(network, with_variables)
            banned = run_clients(network, [c for c in CLIENTS if "ccxt" not in c], with_variables)
            assert banned.arrivals == []
        finally:
            gateway.terminate()

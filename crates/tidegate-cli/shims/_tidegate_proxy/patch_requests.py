"""Makes requests choose its proxy and trust as without Tidegate, and then redirects its calls to venues.

The variables alone would not do: `trust_env = False` ignores them, and they overrule a session's settings.
"""

from __future__ import annotations

import os
import sys
from typing import Any
from urllib.parse import urlsplit

from . import bypass, original_bypass, original_proxies, own_proxy, proxy, trust, variables

# Any other option of a connection pool, such as a pin or a source address, would be lost behind a proxy.
PLAIN_POOL_OPTIONS = {"block", "maxsize", "retries", "socket_options", "strict", "timeout"}


def apply(requests: Any) -> None:
    merge, send = requests.Session.merge_environment_settings, requests.adapters.HTTPAdapter.send
    select_proxy = requests.utils.select_proxy

    def merge_original_settings(
        self: Any, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any
    ) -> Any:
        settings = merge(self, url, proxies, stream, verify, cert)
        if self.trust_env and (verify is None or verify is True):
            settings["verify"] = _original_trust(verify or self.verify, settings["verify"])
        return settings

    def send_through_proxy(
        self: Any,
        request: Any,
        stream: Any = False,
        timeout: Any = None,
        verify: Any = True,
        cert: Any = None,
        proxies: Any = None,
    ) -> Any:
        is_bypassing = bypass.get()
        try:
            url = urlsplit(request.url)
            is_tls = url.scheme == "https"
            given = select_proxy(request.url, proxies)
            chosen = own_proxy(given, is_tls)
            if not is_bypassing and proxy.is_venue(is_tls, url.hostname, url.port):
                ours = proxy.url_in_front_of(chosen) if _is_plain(self, verify, cert) else None
                if ours is None:
                    proxy.report_direct(url.hostname)
                chosen, is_bypassing = ours or chosen, ours is None
            if chosen != given:
                proxies = {url.scheme: chosen}
        except Exception:
            # The adapter has its own errors for a request that makes no sense.
            pass
        token = bypass.set(is_bypassing)
        try:
            return send(self, request, stream, timeout, verify, cert, proxies)
        finally:
            bypass.reset(token)

    requests.utils.getproxies, requests.utils.proxy_bypass = original_proxies, original_bypass
    requests.Session.merge_environment_settings = merge_original_settings
    requests.adapters.HTTPAdapter.send = send_through_proxy


def _original_trust(in_code: Any, bundle: Any) -> Any:
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if variables.original(name):
            # Tidegate's bundle has all that the user's had.
            return os.environ[name]
    # Under `tidegate serve`, only the bundle knows what the user trusted before.
    return bundle if in_code is True and not variables.IS_UNDER_RUN else in_code


def _is_plain(adapter: Any, verify: Any, cert: Any) -> bool:
    """Whether the call would lose nothing by going through the proxy."""
    return (
        not cert
        and (isinstance(verify, bool) or not verify or not trust.is_pinned_file(verify))
        and adapter.poolmanager.connection_pool_kw.keys() <= PLAIN_POOL_OPTIONS
        # pyOpenSSL makes its handshakes without the `ssl` module, so it would not trust the proxy.
        and not getattr(sys.modules["urllib3.util"], "IS_PYOPENSSL", False)
    )

"""What a client trusts: the public authorities, to which the proxy's can be added, or a few of its own."""

from __future__ import annotations

import binascii
import functools
import os
import re
import sys
from typing import Any

from . import proxy, variables

# Mozilla's list has over a hundred authorities. A client that trusts only a few has chosen them on purpose.
FEWEST_PUBLIC_AUTHORITIES = 20


def is_pinned(context: Any) -> bool:
    """Whether an SSL context trusts only authorities of its own, or has a client certificate to show."""
    if not hasattr(context, "_tidegate_is_pinned"):
        try:
            trusted = frozenset(context.get_ca_certs(binary_form=True))
        except NotImplementedError:
            # This is truststore, which uses the system's list.
            return False
        context._tidegate_is_pinned = bool(context.verify_mode) and _is_pin(trusted)
    return bool(context._tidegate_is_pinned)


def is_pinned_file(path: str) -> bool:
    """As `is_pinned`, for a bundle of authorities."""
    return not os.path.isfile(path) or _is_pin(_certificates_in(path))


def lost_from_certifi(bundle: str) -> bytes:
    """The authorities that a client has lost, if it took Tidegate's `bundle` in place of certifi's list."""
    names = [name for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE") if os.environ.get(name) == bundle]
    if not names or any(map(variables.original, names)) or "certifi" not in sys.modules:
        return b""
    kept = _certificates_in(bundle)
    is_public = len(kept) >= FEWEST_PUBLIC_AUTHORITIES
    return b"".join(_certificates_in(sys.modules["certifi"].where()) - kept) if is_public else b""


def _is_pin(trusted: frozenset[bytes]) -> bool:
    return len(trusted) < FEWEST_PUBLIC_AUTHORITIES and not _certificates_in(proxy.AUTHORITY_FILE) <= trusted


@functools.lru_cache(maxsize=16)
def _certificates_in(path: str) -> frozenset[bytes]:
    with open(path, "rb") as file:
        return frozenset(map(binascii.a2b_base64, re.findall(rb"BEGIN CERTIFICATE-+([^-]+)", file.read())))

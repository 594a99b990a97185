"""What the tests and benchmarks need to know of each built-in venue.

Each exchange has a module here, whose `ROWS` has a `Row` for each of its venues. The modules are found
automatically. row.py explains the fields.
"""

import importlib
import pkgutil
from urllib.parse import urlsplit

from .row import Row


def _all_rows() -> list[Row]:
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "row"]
    rows = [row for name in names for row in importlib.import_module(f"{__name__}.{name}").ROWS]
    return sorted(rows, key=lambda row: row.is_sampled)


ROWS = {row.venue: row for row in _all_rows()}
# The lines of a tidegate.toml that match the simulators' tiers.
TIER_SETTINGS = "".join(f'venues.{row.venue}.tier = "{row.tier}"\n' for row in ROWS.values() if row.tier)


def venue_at(url: str) -> str | None:
    """The venue that one of ccxt's REST URLs belongs to. On a shared host, the longest path decides."""
    parts = urlsplit(url)
    address = f"{parts.netloc}{parts.path}/"
    owners = {
        host: row.venue for row in ROWS.values() for host in row.hosts if address.startswith(f"{host}/")
    }
    return owners[max(owners, key=len)] if owners else None

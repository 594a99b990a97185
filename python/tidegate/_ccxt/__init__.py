"""Everything that knows ccxt: the hook, and orders through a ccxt exchange."""

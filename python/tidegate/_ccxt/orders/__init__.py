"""Placing, naming and looking up orders through a ccxt exchange."""

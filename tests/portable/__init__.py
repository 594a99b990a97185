"""Checks of the installed package that run on Linux, macOS and Windows. They need only pytest and ccxt."""

"""Reads what is public from the built product, one name or signature a line. `scripts/api` runs it."""

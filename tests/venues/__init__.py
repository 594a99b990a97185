"""Tests of what only one exchange does, in a file for each exchange."""

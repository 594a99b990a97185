"""Checks that the build still has everything that the baselines in api/ promise. `scripts/api` runs it.

Each module reads one public surface from the build, and describes it as a list of `Fact`s.
"""

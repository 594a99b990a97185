"""Threads, event loops, forks and exit."""

"""Unchanged bots on real clients, calling real host names through Tidegate's proxy."""

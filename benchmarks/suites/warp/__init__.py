"""Suites for the warps."""

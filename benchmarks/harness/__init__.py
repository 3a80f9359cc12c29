"""Timing, shared cases and result checks for the suites."""

"""Suites for resize_labels."""

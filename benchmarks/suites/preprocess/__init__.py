"""Suites for preprocess()."""

"""Converts the arguments of public functions to native op arguments, and calls the ops."""

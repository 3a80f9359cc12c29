"""End-to-end models and call overhead, with enable() and with the drop-in functions."""

"""The weighted modes in floating point."""

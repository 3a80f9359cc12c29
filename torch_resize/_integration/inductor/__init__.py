"""Lowerings and graph passes for Inductor. Each submodule is imported on first use."""

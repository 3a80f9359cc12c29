"""The dispatcher override of enable(): its state, and its patches of PyTorch's Python code."""

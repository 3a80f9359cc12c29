"""The nearest resize, the shape operations, and their gradients."""

"""Exports the native ops as standard ONNX operators."""

"""Other frameworks' signatures, for porting code. None of them imports its framework."""

from torch_resize.compat import mps, onnx, tf

__all__ = ["mps", "onnx", "tf"]

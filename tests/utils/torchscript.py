"""Skips tests if this torch version has no TorchScript."""

import pytest
import torch

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")
needs_torchscript = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="torch 2.16 has no TorchScript")

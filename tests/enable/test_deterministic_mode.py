"""enable() and the decompositions that PyTorch calls in deterministic mode."""

from functools import partial

import pytest
import torch
from utils.op_log import record_ops
from utils.overrides import make_leaf

import torch_resize as tr


@pytest.mark.parametrize("name", ["_upsample_linear_vec", "upsample_bicubic2d_vec"])
@pytest.mark.parametrize("batch", [0, 2])
@pytest.mark.parametrize("widths", [[1, 2, 0, 1], [-1, 2, 0, 1]])
def test_deterministic_mode_preserves_pytorch_dtype_and_memory_format(
    device, name, batch, widths, request
):
    """On CUDA, PyTorch's functions call these decompositions."""
    from torch._decomp import decompositions

    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    torch.use_deterministic_algorithms(True)
    x = make_leaf(batch, 3, 5, 6, device=device).to(
        torch.bfloat16, memory_format=torch.channels_last
    )

    def run_decompositions():
        with torch.autocast(device, torch.bfloat16):
            upsampled = getattr(decompositions, name)(x, [8, 9], False, None)
        padded = decompositions._replication_pad(x, widths)
        torch.autograd.grad(upsampled.sum() + padded.sum(), x)
        return upsampled, padded

    expected = run_decompositions()
    with tr.enable(), record_ops() as log:
        actual = run_decompositions()
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.02)
    assert actual[0].stride() == expected[0].stride()
    assert ("resample" in log, "gather" in log) == (batch > 0, batch > 0 and widths[0] > 0)
    assert not [op for op in log if "upsample" in op or "pad" in op]


def test_make_fx_preserves_deterministic_decompositions():
    """Under make_fx, enable() falls back to ATen ops with nondeterministic CUDA gradients."""
    from torch._decomp import decompositions
    from torch.fx.experimental.proxy_tensor import make_fx

    def upsample_and_pad(x):
        upsampled = decompositions._upsample_linear_vec(x, [8, 9], False, None)
        return decompositions._replication_pad(upsampled, [1, 2, 0, 1])

    x = make_leaf(2, 3, 5, 6)
    expected = make_fx(upsample_and_pad)(x).code
    with tr.enable():
        assert make_fx(upsample_and_pad)(x).code == expected


def test_compiled_pad_is_overridden_in_deterministic_mode():
    """Dynamo traces into F.pad, and so into the function that replaces its decomposition."""
    from torch._decomp import decompositions

    def pad(x):
        return decompositions._replication_pad(x, [1, 2, 0, 1])

    x = make_leaf(2, 3, 5, 6)
    with tr.enable():
        compiled = torch.compile(pad, fullgraph=True, backend="aot_eager")
        compiled(x)
        with record_ops() as log:
            compiled(x)
    assert log == ["gather"]

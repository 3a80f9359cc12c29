"""The errors of resize_cross_entropy."""

import pytest
import torch
from utils.cross_entropy import make_batch
from utils.processes import run_python

import torch_resize as tr


@pytest.mark.parametrize("invalid", [3, -1, 2**32])
def test_out_of_range_target_raises(invalid):
    logits, target = make_batch((2, 3, 40, 40), (160, 160), "cpu")
    target[1, 150, 3] = invalid
    with pytest.raises(IndexError, match=rf"target must lie in \[0, 3\).*got {invalid}"):
        tr.resize_cross_entropy(logits, target)


def test_out_of_range_target_triggers_cuda_assertion(gpu):
    code = """
import torch, torch_resize as tr
try:
    tr.resize_cross_entropy(torch.ones(1, 3, 2).cuda(), torch.tensor([[0, 3, 1]]).cuda()).item()
except RuntimeError as error:
    print(error)
"""
    assert "device-side assert" in run_python("-c", code)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize(
    ("invalid", "error", "message"),
    [
        ({"logits": torch.ones(2, 3)}, ValueError, r"^logits.*\(2, 3\)"),
        ({"logits": torch.ones(2, 0, 4)}, ValueError, r"^logits.*\(2, 0, 4\)"),
        ({"logits": torch.ones(2, 3, 0)}, ValueError, r"^logits.*0"),
        ({"logits": torch.ones(2, 3, 4).int()}, TypeError, "^logits.*int32"),
        ({"logits": torch.ones(2, 3, 4).to_sparse()}, TypeError, "^logits.*dense"),
        ({"target": torch.ones(2, 3, 8)}, TypeError, "^target.*float32"),
        ({"target": torch.ones(2, 3, 8).long()}, ValueError, r"^target.*\(2, 3, 8\)"),
        ({"target": torch.ones(3, 8).long()}, ValueError, r"^target.*\(3, 8\)"),
        ({"target": torch.ones(2, 0).long()}, ValueError, r"^target.*0"),
        ({"target": torch.ones(2, 8, device="meta").long()}, ValueError, "^target.*meta"),
        ({"weight": torch.ones(4)}, ValueError, r"^weight.*\(4,\)"),
        ({"weight": torch.ones(3, requires_grad=True)}, ValueError, "^weight.*requires_grad"),
        ({"reduction": "max"}, ValueError, "^reduction.*max"),
        ({"label_smoothing": 1.5}, ValueError, r"^label_smoothing.*1\.5"),
        ({"ignore_index": 0.5}, TypeError, r"^ignore_index.*0\.5"),
        ({"dims": 1}, ValueError, "^dims.*1"),
        ({"size": 8}, TypeError, "got size"),
    ],
)
def test_invalid_arguments_raise(mode, invalid, error, message):
    arguments = {"logits": torch.ones(2, 3, 4), "target": torch.ones(2, 8).long()} | invalid
    with pytest.raises(error, match=message):
        tr.resize_cross_entropy(**arguments, mode=mode)

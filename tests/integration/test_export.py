"""torch.export and AOTInductor."""

import pytest
import torch
from torch.export import Dim
from utils.processes import run_python

import torch_resize as tr


class Model(torch.nn.Module):
    def forward(self, x, target):
        upsampled = tr.resize_nearest(x, scale_factor=(2, 3), rounding="round_to_even")
        return tr.resize_nearest_backward(
            tr.resize_nearest(upsampled, target.shape[2:]), x.shape[2:]
        )


def make_inputs(device, batch, lengths, size):
    x = torch.randint(9, (batch, 3, *lengths), device=device).float()
    return x.contiguous(memory_format=torch.channels_last), torch.ones(1, 1, *size, device=device)


def export_model(device, strict):
    shapes = [{0: Dim("batch"), 2: Dim("h"), 3: Dim("w")}, {2: Dim("rows"), 3: Dim("columns")}]
    example = make_inputs(device, 2, (4, 5), (11, 7))
    return torch.export.export(Model(), example, dynamic_shapes=shapes, strict=strict)


@pytest.mark.parametrize("strict", [False, True])
def test_saved_program_runs_in_new_process(device, strict, tmp_path):
    program = export_model(device, strict)
    assert str(program.run_decompositions().graph).count("torch.ops.torch_resize.") == 3
    torch.export.save(program, tmp_path / "model.pt2")
    new_inputs = make_inputs(device, 5, (9, 6), (4, 30))
    torch.save((new_inputs, Model()(*new_inputs)), tmp_path / "data.pt")
    script = """
import sys, torch, torch_resize
inputs, expected = torch.load(sys.argv[1] + "/data.pt")
print(torch.equal(torch.export.load(sys.argv[1] + "/model.pt2").module()(*inputs), expected))
"""
    assert run_python("-c", script, tmp_path).strip() == "True"


def test_aot_inductor_matches_eager(device, tmp_path):
    path = str(tmp_path / "model.pt2")
    torch._inductor.aoti_compile_and_package(export_model(device, False), package_path=path)
    new_inputs = make_inputs(device, 5, (9, 6), (4, 30))
    assert torch.equal(torch._inductor.aoti_load_package(path)(*new_inputs), Model()(*new_inputs))

"""CUDA graph capture and replay of the nearest resize."""

import pytest
import torch
from utils.processes import run_python


def test_first_call_succeeds_during_capture(gpu):
    script = """
import torch, torch_resize as tr
x = torch.zeros(8, 8, 128, 128, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = tr.resize_nearest_backward(tr.resize_nearest(x, 256, rounding="round_to_even"), 128)
x.fill_(3)
graph.replay()
print(y.unique().tolist())
"""
    assert run_python("-c", script).strip() == "[12.0]"


@pytest.mark.parametrize("rows", [(), (8,)], ids=["one_map", "per_sample"])
def test_replay_reads_new_values_after_calls_with_other_sizes(gpu, resize, rows):
    x = torch.randint(9, (8, 16, 150, 150), device=gpu).float()
    scale, offset = torch.ones(*rows, 2, device=gpu), torch.zeros(*rows, 2, device=gpu)

    def run_resizes():
        transformed = resize(x, (200, 170), scale_factor=scale, offset=offset)
        return transformed, resize(x, (201, 333), convention="tf"), resize(x[:1], 1), resize(x, 77)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = run_resizes()
    for m in range(1, 3000):
        resize(x[0, 0], (m, 3), convention="tf")
    for scale_value in (1.3, 0.4, -2.0):
        x.random_(9), scale.fill_(scale_value), offset.uniform_(40, 60)
        graph.replay()
        assert all(map(torch.equal, captured, run_resizes()))


@pytest.mark.usefixtures("compiler")
def test_reduce_overhead_mode_does_not_skip_cuda_graphs(gpu, resize):
    def run_resizes(x, scale):
        return resize(x, (13, 17)) + resize(x, (13, 17), scale_factor=scale)

    counters = torch._dynamo.utils.counters["inductor"]
    skip_count = counters["cudagraph_skips"]
    compiled = torch.compile(run_resizes, fullgraph=True, mode="reduce-overhead")
    for step in range(1, 6):
        x = torch.randint(9, (2, 3, 8, 9), device=gpu).float().requires_grad_()
        scale = torch.full((2,), step / 2, device=gpu)
        torch.compiler.cudagraph_mark_step_begin()
        actual, expected = compiled(x, scale), run_resizes(x, scale)
        assert torch.equal(actual, expected)
        assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (actual, expected)))
    assert counters["cudagraph_skips"] == skip_count

"""Streams, synchronization and memory on the GPU."""

import itertools

import pytest
import torch

import torch_resize as tr


def run_each_call_variant(x):
    scale = torch.full((2,), 2.0, device=x.device)
    for options in (
        {},
        {"rounding": "round_to_even"},  # Uses an index table.
        {"scale_factor": scale},
        {"grad_algorithm": "atomic"},
    ):
        y = tr.resize_nearest(x, (2 * x.size(2), 2 * x.size(3)), **options)
        yield tr.resize_nearest_backward(y, x.shape[2:], **options)


def test_ops_do_not_synchronize(gpu):
    x = torch.ones(8, 8, 128, 128, device=gpu)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = list(run_each_call_variant(x))
        tr.resize_nearest(x, 64, scale_factor=torch.tensor([0.5, 0.5]))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(torch.equal(result, 4 * x) for result in results)


def test_kernels_run_on_current_stream(gpu):
    x = torch.zeros(8, 8, 128, 128, device=gpu)
    list(run_each_call_variant(x))  # Warm-up: lazy kernel loading synchronizes.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.fill_(1)
        results = list(run_each_call_variant(x))
        assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    assert all(torch.equal(result, 4 * x) for result in results)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_kernels_run_on_input_device(gpu):
    x = torch.ones(2, 3, 8, 8, device="cuda:1")
    assert all(torch.equal(result, 4 * x) for result in run_each_call_variant(x))


def test_resize_allocates_only_the_output(gpu, resize):
    for order in itertools.permutations(range(4)):
        x = torch.empty_permuted((8, 16, 64, 64), order, device=gpu).zero_()
        torch.cuda.reset_peak_memory_stats()
        y = resize(x, (48, 100))
        assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()
        del y


def test_cuda_tensor_as_size_raises(gpu):
    with pytest.raises(ValueError, match=r"size.*cuda"):
        tr.resize_nearest(torch.ones(4, device=gpu), torch.tensor([8], device=gpu))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["scale_factor", "offset"])
def test_pinned_tensor_is_read_before_call_returns(gpu, resize, name, dtype):
    x, values = torch.arange(8.0, device=gpu), torch.full((1,), 2.0, dtype=dtype).pin_memory()
    expected = resize(x, 8, **{name: values.to(gpu)})
    torch.cuda._sleep(200_000_000)
    actual = resize(x, 8, **{name: values})
    values.fill_(0.5)
    assert torch.equal(actual, expected)

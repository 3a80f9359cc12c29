"""Invalid calls, concurrent threads and worker processes."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

import torch_resize as tr

OPS = torch.ops.torch_resize


def test_slice_spec_raises_on_index_overflow(device):
    spec = [9, 0, 1, 2**60 - 1, 0, 0]
    x = torch.arange(4, device=device)
    assert OPS.gather(x, None, 0, [0], [2], spec, None, None).tolist() == [1, 0]
    with pytest.raises(ValueError, match="span must be below"):
        OPS.gather(x, None, 0, [0], [20], spec, None, None)


@pytest.mark.filterwarnings("ignore:.*([Ss]parse|quantiz)")
def test_invalid_call_raises_and_next_call_succeeds(device, resize):
    x, max_count = torch.ones(4, 4, device=device), 2**31 - 1
    quantized = torch.quantize_per_tensor(x.cpu(), 1.0, 0, torch.quint8)
    for error, message, run in [
        (ValueError, r"size.*2\^63", lambda: resize(x[None], (max_count, max_count, max_count))),
        (RuntimeError, "overflow", lambda: resize(x, (max_count, max_count))),
        (RuntimeError, "memory|allocate", lambda: resize(x, (2**24, 2**24))),
        (ValueError, "overlap", lambda: resize(x, 4, out=x)),
        (TypeError, "dense.*Sparse", lambda: resize(x.to_sparse(), 8)),
        (TypeError, "dense.*SparseCsr", lambda: resize(x.to_sparse_csr(), 8)),
        (TypeError, "quantized|quint8", lambda: resize(quantized, 8)),
        (TypeError, "out.*Sparse", lambda: resize(x, 4, out=x.to_sparse())),
    ]:
        with pytest.raises(error, match=message):
            run()
        assert torch.equal(resize(x, 4), x)


def test_mixed_devices_raise(gpu):
    cpu_tensor, cuda_tensor = torch.ones(1, 1, 4, 4), torch.ones(1, 1, 4, 4, device=gpu)
    scale = torch.ones(1, dtype=torch.float64)
    for a, b in ((cpu_tensor, cuda_tensor), (cuda_tensor, cpu_tensor)):
        for run in (
            lambda a, b: tr.resize_nearest(a, 4, out=b),
            lambda a, b: tr.resize_add(a, b),
            lambda a, b: tr.resize_cat([a, b]),
            lambda a, b: OPS.gather(
                a, None, 0, [3], [8], [1, 0, 0, 0, 0, 1], scale.to(b.device), None
            ),
        ):
            with pytest.raises(ValueError, match="device"):
                run(a, b)


def load_sample(batch):
    """Returns the sums of constant images resized directly and through enable()."""
    mask = torch.full((600, 600), batch[0], dtype=torch.uint8)
    inherited = tr.is_enabled()
    with tr.enable() as override:
        image = F.interpolate(mask[None, None].float(), 900, mode="bilinear").round()
    labels = tr.resize_nearest(mask, 900, convention="pillow")
    uint8_image = tr.resize(mask, 900, convention="pillow")
    sums = {int(result.sum(dtype=torch.float64)) for result in (image, labels, uint8_image)}
    return sums, inherited, override.calls["interpolate"]


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers_inherit_enabled_state(start_method):
    loader = DataLoader(
        range(4),
        num_workers=2,
        collate_fn=load_sample,
        multiprocessing_context=start_method,
        timeout=300,
    )
    with tr.enable():
        load_sample([0])  # The parent's thread pool exists before the fork.
        assert list(loader) == [({900 * 900 * k}, True, (1, 0)) for k in range(4)]


def test_workers_start_disabled_after_context_exit():
    with tr.enable():
        pass
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert not pool.apply(eval, ["'torch_resize' in __import__('sys').modules"])


def test_concurrent_threads_match_serial_results(device, resize):
    x = torch.randint(9, (4, 40, 50), device=device).float()
    sizes = [(m, 2 * m + 1) for m in range(1, 200)]
    expected = [resize(x, size).cpu() for size in sizes]

    def resize_on_new_stream(size):
        with torch.cuda.stream(torch.cuda.Stream() if x.is_cuda else None):
            return resize(x, size).cpu()

    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(resize_on_new_stream, sizes), expected))


def test_gather_raises_on_too_many_axes():
    x = torch.ones([2] * 10)
    with pytest.raises(ValueError, match="more than 9 axes"):
        OPS.gather(x, None, 0, range(10), [3] * 10, [1, 0, 0, 0, 0, 1] * 10, None, None)


def test_invalid_spec_raises_on_meta_device():
    with pytest.raises(ValueError, match="unknown kind"):
        OPS.gather(torch.ones(2, device="meta"), None, 0, [0], [3], [99, 0, 0, 0, 0, 1], None, None)


def test_unsupported_device_raises():
    lazy = torch._C.DispatchKeySet(torch._C.DispatchKey.Lazy)
    with pytest.raises(NotImplementedError, match="runs on the CPU and on CUDA"):
        OPS.gather.default.redispatch(
            lazy, torch.ones(2), None, 0, [0], [4], [1, 0, 0, 0, 0, 1], None, None
        )


@pytest.mark.parametrize("algorithm", [0, 1], ids=["segmented", "atomic"])
def test_backward_of_single_source_applies_anti_periodic_signs(device, algorithm):
    spec = [5, 6, 0, 0, 0, 0]
    x, grad = torch.ones(1, device=device), torch.arange(5.0, device=device)
    assert OPS.gather(x, None, 0, [0], [5], spec, None, None).tolist() == [1, -1, 1, -1, 1]
    assert OPS.gather_transpose(grad, algorithm, [0], [1], spec, None, None).item() == 2

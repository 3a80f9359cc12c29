"""The gradient of the nearest resize: autograd, rounding and determinism."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import torch_resize as tr

ALGORITHMS = ["segmented", "atomic"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_resize_passes_gradcheck(device, resize, dtype, algorithm):
    x = torch.randn(2, 5, 3, dtype=dtype, device=device, requires_grad=True)

    def run_resize(x):
        return resize(x, (3, 7), rounding="round_to_odd", grad_algorithm=algorithm)

    tolerance = {"nondet_tol": 1e-12 if algorithm == "atomic" else 0}
    assert gradcheck(run_resize, x, check_forward_ad=True, **tolerance)
    assert gradgradcheck(run_resize, x, check_fwd_over_rev=True, **tolerance)


def test_forward_saves_no_tensors(device):
    saved = []
    x = torch.randn(4, 4, device=device, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda packed: packed):
        y = tr.resize_nearest(x * 2, 8)
    y.mul_(3).sum().backward()
    assert not saved
    assert torch.equal(x.grad, torch.full_like(x, 24))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_sums_are_rounded_once(device, dtype, algorithm):
    grad = (torch.randint(-1000, 1000, (6, 8, 24, 40)) / 64).to(device, dtype)
    for width in (5, 20):  # 5 is below the vector width, and 20 is not a multiple of it.
        exact = grad.double().reshape(6, 8, 3, 8, width, -1).sum((3, 5))
        actual = tr.resize_nearest_backward(grad, (3, width), grad_algorithm=algorithm)
        assert torch.equal(actual, exact.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_nan_and_infinity_affect_only_their_segment(device, dtype):
    grad = torch.ones(4, 20, 67, dtype=dtype, device=device)
    grad[1, 0, 0], grad[2, 19, 66] = torch.nan, torch.inf
    actual = tr.resize_nearest_backward(grad, (10, 40))
    assert actual.isnan().nonzero().tolist() == [[1, 0, 0]]
    assert actual.isinf().nonzero().tolist() == [[2, 9, 39]]


def test_integer_sums_wrap_on_overflow(device):
    grad = torch.ones(300, dtype=torch.uint8, device=device)
    assert tr.resize_nearest_backward(grad, 1).tolist() == [44]


@pytest.mark.parametrize("shape", [(8, 16, 301, 303), (1, 1, 2, 900_000)])
@pytest.mark.parametrize("options", [{}, {"scale_factor": 0.7, "offset": (40, 12_000)}])
def test_backward_is_independent_of_thread_count(shape, options):
    grad, thread_count = torch.randn(shape), torch.get_num_threads()
    results = []
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            results.append(tr.resize_nearest_backward(grad, (2, 9001), **options))
    finally:
        torch.set_num_threads(thread_count)
    assert all(torch.equal(result, results[0]) for result in results)


def test_atomic_algorithm_matches_default_in_deterministic_mode(gpu):
    grad = torch.randn(4, 301, 303, device=gpu)
    torch.use_deterministic_algorithms(True)
    try:
        actual = tr.resize_nearest_backward(grad, (7, 9), grad_algorithm="atomic")
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(actual, tr.resize_nearest_backward(grad, (7, 9)))


@pytest.mark.parametrize("name", ["scale", "offset"])
def test_backward_raises_if_saved_tensor_is_modified(device, name):
    x = torch.ones(4, device=device, requires_grad=True)
    values = torch.ones(1, dtype=torch.float64, device=device)
    tensors = {"scale": None, "offset": None, name: values}
    y = torch.ops.torch_resize.gather(x, None, 0, [0], [8], [0, 0, 0, 0, 0, 1], **tensors).sum()
    for _ in range(2):  # Backward does not release the saved tensors.
        assert torch.autograd.grad(y, x)[0].sum() == 8
    values.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()

"""Inputs and float64 references for resize_cross_entropy."""

import torch
import torch.nn.functional as F

import torch_resize as tr
from utils import filter_oracle, oracle
from utils.kernel_paths import record_kernels


def make_resize_matrix(n, m, mode="linear", **options):
    if mode == "nearest":
        return torch.eye(n, dtype=torch.float64)[oracle.compute_sources(n, m, **options)]
    return filter_oracle.apply_matrices(
        torch.eye(n).double(), {0: filter_oracle.make_matrix(n, m, **options)}
    )


def compute_matrix_loss(logits, target, options, **loss_options):
    upsampled = logits
    for dim, m in enumerate(target.shape[1:], 2):
        upsampled = (
            upsampled.movedim(dim, -1) @ make_resize_matrix(logits.size(dim), m, **options).T
        ).movedim(-1, dim)
    return F.cross_entropy(upsampled, target.long(), **loss_options)


def compute_unfused_loss(logits, target, options, **loss_options):
    upsampled = tr.resize(logits, target.shape[1:], **options)
    return F.cross_entropy(upsampled, target.long(), **loss_options)


def compute_loss_and_gradient(loss, logits, grad=None):
    logits = logits.detach().requires_grad_()
    value = loss(logits)
    grad = torch.ones_like(value) if grad is None else grad.to(value)
    return value.detach(), torch.autograd.grad(value, logits, grad)[0]


def compute_second_derivative(loss, logits):
    """Returns the gradient of sum(loss ** 2), and the gradient of its squared norm."""
    logits = logits.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(logits).square().sum(), logits, create_graph=True)
    return gradient.detach(), torch.autograd.grad(gradient.square().sum(), logits)[0]


def check_loss(
    logits,
    target,
    options,
    weight=None,
    reference=compute_matrix_loss,
    context=None,
    **loss_options,
):
    """Checks the loss and its gradient. Returns whether the fused kernel ran."""
    grad = torch.rand(target.shape if loss_options.get("reduction") == "none" else ()) + 0.5
    cpu_keywords = {"weight": None if weight is None else weight.double().cpu(), **loss_options}
    expected = compute_loss_and_gradient(
        lambda x: reference(x, target.cpu(), options, **cpu_keywords), logits.double().cpu(), grad
    )
    with record_kernels() as log:
        actual = compute_loss_and_gradient(
            lambda x: tr.resize_cross_entropy(x, target, weight=weight, **loss_options, **options),
            logits,
            grad,
        )
    assert actual[0].dtype == torch.promote_types(logits.dtype, torch.float32), context
    assert actual[1].dtype == logits.dtype, context
    for result, exact in zip(actual, expected, strict=True):
        summation_error = 1e-12 if logits.dtype == torch.float64 else 4e-5
        finfo = torch.finfo(result.dtype)
        # With one class the exact result is 0, and the actual one is the summation error.
        min_value = max(0.1, target[0].numel() / 100 if logits.size(1) == 1 else 0)
        max_value = exact.nan_to_num(0, 0, 0).abs().max().item()
        atol = summation_error * max(max_value, min_value) + finfo.tiny * finfo.eps
        torch.testing.assert_close(
            result.double().cpu(),
            exact,
            rtol=finfo.eps,
            atol=atol,
            equal_nan=True,
            msg=lambda text: f"{context}: {text}",
        )
    return "cross_entropy" in log


def make_batch(shape, size, device, dtype=torch.float32):
    logits = (2 * torch.randn(shape)).to(device, dtype)
    return logits, torch.randint(shape[1], (shape[0], *size), device=device)

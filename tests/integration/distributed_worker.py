"""One of the two processes of test_distributed.py."""

import copy
import sys
from functools import partial

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode

import torch_resize as tr


def check_sharded_op(mesh, function, shape, placement, keeps_placement, compiled=False):
    full = torch.randint(9, shape).float().requires_grad_()
    expected = function(full)
    expected.square().sum().backward()

    x = distribute_tensor(full.detach(), mesh, [placement]).requires_grad_()
    if compiled:
        y = torch.compile(function, fullgraph=True, backend="aot_eager")(x)
        (grad,) = torch.autograd.grad(y, x, 2 * y.detach())
    else:
        with CommDebugMode() as communication:
            y = function(x)
            (grad,) = torch.autograd.grad(y, x, 2 * y.detach())
        assert (communication.get_total_counts() == 0) == keeps_placement, (shape, placement)
    assert y.shape == expected.shape
    assert y.placements == grad.placements == (placement if keeps_placement else Replicate(),)
    assert torch.equal(y.full_tensor(), expected)
    assert torch.equal(grad.full_tensor(), full.grad)


def check_dtensor(mesh):
    resize_forward, resize_backward = tr.resize_nearest, tr.resize_nearest_backward
    check_sharded_op(
        mesh, lambda x: resize_forward(x, (8, 7)), (2, 3, 4, 5), Shard(2), True, compiled=True
    )
    for resize in (resize_forward, resize_backward):
        for placement in (Replicate(), Shard(0), Shard(1)):
            for size in ((7, 9), (3, 12)):
                check_sharded_op(
                    mesh, lambda x, f=resize, size=size: f(x, size), (4, 3, 4, 5), placement, True
                )
        check_sharded_op(mesh, lambda x, f=resize: f(x, 7), (1, 3, 4, 5), Shard(0), True)
        check_sharded_op(mesh, lambda x, f=resize: f(x, 7), (2, 3, 4, 6), Shard(3), False)
        scale = torch.tensor([2.0, 0.7])
        check_sharded_op(
            mesh, lambda x, f=resize, s=scale: f(x, 7, scale_factor=s), (2, 3, 4, 6), Shard(0), True
        )

        partial_tensor = torch.full((3, 4), dist.get_rank() + 1.0)
        y = resize(DTensor.from_local(partial_tensor, mesh, [Partial()]), 7)
        assert y.placements == (Partial(),)
        assert torch.equal(y.full_tensor(), resize(torch.full((3, 4), 3.0), 7))

    for factor in (2, 3):
        check_sharded_op(
            mesh, lambda x, k=factor: resize_forward(x, (4 * k, 7)), (2, 3, 4, 5), Shard(2), True
        )
        check_sharded_op(
            mesh, lambda x: resize_backward(x, (4, 7)), (2, 3, 4 * factor, 5), Shard(2), True
        )
    check_sharded_op(
        mesh,
        lambda x: resize_forward(x, scale_factor=2, convention="tf"),
        (2, 3, 4, 6),
        Shard(3),
        True,
    )
    check_sharded_op(
        mesh,
        lambda x: tr.resize_cat([tr.resize_add(x, resize_forward(x, 9)), x]),
        (2, 3, 4, 6),
        Shard(0),
        True,
    )
    check_sharded_op(
        mesh, lambda x: tr.shape.pad(x, 5, 1, "reflect", dims=-1), (2, 3, 4, 6), Shard(2), True
    )
    x = distribute_tensor(torch.ones(4, 6), mesh, [Replicate()])
    with pytest.raises(NotImplementedError, match=r"out=.*DTensor"):
        resize_forward(x, (4, 6), out=torch.empty_like(x))
    with pytest.raises(TypeError, match="only if the input is one"):
        torch.ops.torch_resize.gather(
            torch.ones(4), None, 0, [0], [4], [1, 0, 0, 0, 0, 1], x[0, :1].double(), None
        )
    # Shards of unequal length, and an integer factor whose index map is not a repeat.
    check_sharded_op(
        mesh, lambda x: resize_forward(x, scale_factor=2), (2, 3, 5, 4), Shard(2), False
    )
    check_sharded_op(
        mesh,
        lambda x: resize_forward(x, scale_factor=2, rounding="ceil"),
        (2, 3, 4, 4),
        Shard(2),
        False,
    )


def check_per_sample(mesh):
    full, offset = torch.randint(9, (5, 3, 4, 6)).float(), torch.randn(5, 2) * 3
    x = distribute_tensor(full, mesh, [Shard(0)])
    for resize in (tr.resize_nearest, tr.resize_nearest_backward):
        for offset_argument in (offset, distribute_tensor(offset, mesh, [Shard(0)])):
            with CommDebugMode() as communication:
                y = resize(x, 7, offset=offset_argument, fill=2)
            assert communication.get_total_counts() == 0
            assert y.placements == (Shard(0),)
            assert torch.equal(y.full_tensor(), resize(full, 7, offset=offset, fill=2))
    partial_tensor = DTensor.from_local(full, mesh, [Partial()])
    filled = tr.resize_nearest(partial_tensor, 7, offset=3, fill=2).full_tensor()
    assert torch.equal(filled, tr.resize_nearest(2 * full, 7, offset=3, fill=2))
    check_sharded_op(mesh, lambda x: tr.shape.depth_to_space(x, 2), (2, 8, 4, 6), Shard(0), True)


def check_filters(mesh):
    """2x upscales of integers are exact. A filter reads across the border of a spatial shard."""
    for placement in (Shard(0), Shard(1), Shard(2)):
        keeps_placement = placement != Shard(2)
        check_sharded_op(
            mesh, lambda x: tr.resize(x, scale_factor=2), (2, 3, 4, 6), placement, keeps_placement
        )
        check_sharded_op(
            mesh, lambda x: tr.resize_backward(x, (2, 3)), (2, 3, 4, 6), placement, keeps_placement
        )
    check_sharded_op(
        mesh, lambda x: tr.resize(x, [12]), (2, 3, 4, 6), Shard(2), True, compiled=True
    )
    options = {"mode": "linear", "dims": (2, 3)}
    check_sharded_op(
        mesh,
        lambda x: tr.resize_cat([tr.resize_add(x, tr.resize(x, (8, 12)), **options), x], **options),
        (2, 3, 4, 6),
        Shard(0),
        True,
    )


class Decoder(torch.nn.Module):
    def __init__(self, resize):
        super().__init__()
        self.conv, self.resize = torch.nn.Conv2d(3, 2, 1), resize

    def forward(self, x, size):
        return self.resize(self.conv(x), size).square().mean()


def check_ddp(resize):
    local_model = Decoder(resize)
    ddp_model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(local_model))
    for size in ((9, 11), (4, 20)):
        batch = torch.randn(4, 3, 5, 6)
        for model, x in ((local_model, batch), (ddp_model, batch.chunk(2)[dist.get_rank()])):
            model.zero_grad()
            model(x, size).backward()
            torch.optim.SGD(model.parameters(), lr=0.1).step()
        torch.testing.assert_close(ddp_model.module.state_dict(), local_model.state_dict())


def check_loss(mesh):
    def make_labels(logits, size):
        return torch.arange(size[1]).remainder(2).expand(len(logits), *size)

    check_ddp(lambda x, size: tr.resize_cross_entropy(x, make_labels(x, size), reduction="none"))
    # sqrt() cancels Decoder's square: only the unsquared loss is a mean over the ranks.
    check_ddp(lambda x, size: tr.resize_dice_loss(x, make_labels(x, size)).sqrt())
    scores = torch.randn(2, 3, 4, 6)
    labels = tr.resize_argmax(distribute_tensor(scores, mesh, [Shard(0)]), (9, 11))
    assert torch.equal(labels.full_tensor(), tr.resize_argmax(scores, (9, 11)))


def check_enable(mesh):
    bilinear = partial(F.interpolate, mode="bilinear")
    with tr.enable() as override:
        check_ddp(bilinear)
        for placement in (Shard(0), Shard(2)):
            for function in (
                partial(bilinear, scale_factor=2),
                partial(F.pad, pad=[1, 2, 1, 1], mode="reflect"),
                partial(F.adaptive_avg_pool2d, output_size=(2, 3)),
            ):
                check_sharded_op(mesh, function, (2, 3, 4, 6), placement, placement == Shard(0))
        logits, labels = torch.randn(2, 3, 6, 8), torch.randint(3, (2, 6, 8))
        sharded = [distribute_tensor(tensor, mesh, [Shard(0)]) for tensor in (logits, labels)]
        torch.testing.assert_close(
            F.cross_entropy(*sharded, reduction="sum").full_tensor(),
            F.cross_entropy(logits, labels, reduction="sum"),
        )
    for name in ("interpolate", "pad", "adaptive_avg_pool"):
        handled_count, fallback_count = override.calls[name]
        assert handled_count > 0 and fallback_count == 0, override.calls


if __name__ == "__main__":
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=int(sys.argv[2]), world_size=2)
    torch.manual_seed(0)
    mesh = init_device_mesh("cpu", (2,))
    check_dtensor(mesh)
    check_per_sample(mesh)
    check_filters(mesh)
    check_ddp(tr.resize_nearest)
    check_loss(mesh)
    check_enable(mesh)
    dist.barrier()
    dist.destroy_process_group()
    print("passed")

"""Fuzzes torch.ops. Each call must raise, or stay in bounds and return the expected result."""

import random

import pytest
import torch
import torch.nn.functional as F
from utils import samples
from utils.image_cases import make_image

import torch_resize  # noqa: F401  (registers the ops)

pytestmark = pytest.mark.sanitize

OPS = torch.ops.torch_resize
EXTREMES = [-(2**62), -(2**31), -3, -1, 2**31 - 1, 2**31, 2**59, 2**63 - 1]
CENTERED, CROP = 1, 11
OPENCV_AREA = 8


def draw_extreme_or_default(rng, default):
    return rng.choice(EXTREMES) if rng.random() < 0.02 else default


def draw_spec(rng, op, kernel=None, fixed_point_mode=0):
    terms = [rng.choice([0, 1, 5, rng.randrange(2**32), rng.randrange(2**60)]) for _ in range(4)]
    fields = [rng.randrange(14), rng.randrange(7), *terms]
    if rng.random() < 0.3:
        fields[0], fields[2:] = rng.choice([CENTERED, CENTERED, CROP]), [0, 0, 0, 1]
    if op == "resample":
        fields[1] = 0
        kernel = rng.randrange(10) if kernel is None else kernel
        fields += [kernel, rng.randrange(2), rng.randrange(2), -(2**55), rng.randrange(2)]
        fields.append(fixed_point_mode)
    return [draw_extreme_or_default(rng, field) for field in fields]


def draw_arguments(rng, op, device, shape, dims, **spec):
    """Returns the trailing arguments of every op: algorithm, dims, size, rules, scale, offset."""
    size = [
        rng.choice([0, -1, 2**31]) if rng.random() < 0.03 else rng.randint(1, 200) for _ in dims
    ]
    rules = [field for _ in dims for field in draw_spec(rng, op, **spec)]
    values = samples.make_random_bits([2, shape[0], len(dims)], torch.float64).to(device)
    scale, offset = (rng.choice([None] * 5 + [rows[0], rows]) for rows in values)
    dims = [draw_extreme_or_default(rng, dim) for dim in dims]
    return [
        draw_extreme_or_default(rng, 0),
        dims,
        size,
        rules[: len(rules) - (rng.random() < 0.02)],
        scale,
        offset,
    ]


def run_for_seeds(seeds, check):
    """`check` makes its first call through `try_op`. Only that call may raise."""

    class InvalidArgumentsError(Exception):
        pass

    def try_op(op, *arguments):
        try:
            return op(*arguments)
        except (ValueError, IndexError) as error:
            raise InvalidArgumentsError from error

    accepted_count = 0
    for seed in range(seeds.start * 10, seeds.stop * 10):
        torch.default_generator.manual_seed(seed)
        try:
            check(random.Random(seed), try_op)
            accepted_count += 1
        except InvalidArgumentsError:
            continue
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    assert accepted_count > len(seeds) / 4


def draw_input_and_arguments(rng, op, device, dtype=torch.float64, **spec):
    shape = [rng.choice([1, 2, 5, 40]), rng.choice([1, 3, 70, 300])]
    arguments = draw_arguments(
        rng, op, device, shape, rng.sample([0, 1], rng.randint(0, 2)), **spec
    )
    return torch.randint(1, 4, shape, device=device).to(dtype), arguments


@pytest.mark.parametrize("op", ["gather", "resample"])
def test_backward_op_is_adjoint_of_forward_op(device, seeds, op):
    def check_case(rng, try_op):
        x, arguments = draw_input_and_arguments(rng, op, device)
        y = try_op(getattr(OPS, op), x, None, *arguments)
        assert y.abs().max() <= 3 or op == "resample"
        grad, guarded = (
            torch.randint_like(y, 1, 4),
            samples.GuardedBuffer(rng, x.shape, x.dtype, device),
        )
        _, dims, _, *mapping = arguments
        backward_op = getattr(OPS, f"{op}_transpose_into")
        backward_op(grad, guarded.view, rng.randrange(2), dims, [x.size(d) for d in dims], *mapping)
        assert guarded.is_guard_intact()
        assert abs((x * guarded.view).sum() - (y * grad).sum()) <= 1e-9 * y.abs().sum()

    run_for_seeds(seeds, check_case)


@pytest.mark.parametrize("op", ["gather", "resample"])
def test_add_and_cat_ops_match_unfused(device, seeds, op):
    def check_case(rng, try_op):
        x, arguments = draw_input_and_arguments(rng, op, device)
        dim = draw_extreme_or_default(rng, rng.randrange(2))
        concatenated = try_op(getattr(OPS, f"{op}_cat"), [x, x], dim, *arguments)
        y = getattr(OPS, op)(x, None, *arguments)
        torch.testing.assert_close(concatenated, torch.cat([y, y], dim))
        torch.testing.assert_close(getattr(OPS, f"{op}_add")(x, y, *arguments), y + y)

    run_for_seeds(seeds, check_case)


def test_fixed_point_op_writes_all_bytes_and_matches_cpu(device, seeds):
    def check_case(rng, try_op):
        spec = {
            "kernel": rng.choice([0, 0, OPENCV_AREA, None]),
            "fixed_point_mode": rng.randint(1, 5),
        }
        x, arguments = draw_input_and_arguments(rng, "resample", device, torch.uint8, **spec)
        x.random_()
        y = try_op(OPS.resample, x, None, *arguments)
        guarded = samples.GuardedBuffer(rng, y.shape, y.dtype, device)
        OPS.resample_into(x, guarded.view, None, *arguments)
        assert guarded.is_guard_intact()
        assert torch.equal(guarded.view, y)
        cpu_arguments = [
            argument.cpu() if torch.is_tensor(argument) else argument for argument in arguments
        ]
        assert torch.equal(y.cpu(), OPS.resample(x.cpu(), None, *cpu_arguments))

    run_for_seeds(seeds, check_case)


def test_preprocess_op_writes_all_of_out(device, seeds):
    def check_case(rng, try_op):
        images = [
            make_image(rng, lengths=rng.choices([1, 2, 5, 40, 150], k=2)).to(device)
            for _ in range(2)
        ]
        boxes = rng.choice(
            [None] * 3 + [samples.make_random_bits([2, 4], torch.float64).to(device)]
        )
        size = [
            rng.choice([0, -1, 2**31]) if rng.random() < 0.02 else rng.randint(1, 70)
            for _ in range(2)
        ]
        spec = draw_spec(
            rng, "resample", rng.choice([0, OPENCV_AREA, None]), rng.choice([0, rng.randrange(6)])
        )
        fit = "stretch" if boxes is not None else rng.choice(["stretch", "crop", "letterbox"])
        short_side = rng.choice([-1, 2**31, 2**62]) if rng.random() < 0.02 else rng.randrange(200)
        arguments = (
            images,
            boxes,
            "CHW",
            size,
            fit,
            short_side,
            "floor",
            spec,
            [7],
            [0],
            [1],
            rng.random() < 0.5,
            torch.uint8,
            False,
        )
        result = try_op(OPS.preprocess, *arguments)
        guarded = samples.GuardedBuffer(rng, result.shape, result.dtype, device)
        OPS.preprocess_into(guarded.view, *arguments)
        assert guarded.is_guard_intact()
        assert torch.equal(guarded.view, result)

    run_for_seeds(seeds, check_case)


def test_labels_op_returns_only_input_labels(device, seeds):
    def check_case(rng, try_op):
        labels, arguments = draw_input_and_arguments(rng, "resample", device, torch.int16)
        result = try_op(OPS.resample_labels, labels, 2, *arguments)
        assert ((result >= 1) & (result <= 3)).all()

    run_for_seeds(seeds, check_case)


def test_argmax_and_greater_ops_match_unfused(device, seeds):
    def check_case(rng, try_op):
        x, arguments = draw_input_and_arguments(
            rng, "resample", device, kernel=rng.choice([0, None])
        )
        x.normal_()
        dim = draw_extreme_or_default(rng, rng.randrange(2))
        indices = try_op(OPS.resample_argmax, x, None, dim, torch.int64, *arguments)
        y = OPS.resample(x, None, *arguments)
        torch.testing.assert_close(y.gather(dim, indices.unsqueeze(dim)), y.amax(dim, True))
        assert torch.equal(OPS.resample_greater(x, None, 0.5, *arguments), y > 0.5)

    run_for_seeds(seeds, check_case)


@pytest.mark.parametrize(("dtype", "max_count"), [(torch.int8, 128), (torch.uint8, 256)])
def test_argmax_raises_if_index_overflows_dtype(device, dtype, max_count):
    x, identity_arguments = (
        torch.arange(max_count + 1.0, device=device),
        (0, [], [], [], None, None),
    )
    assert OPS.resample_argmax(x[:-1], None, 0, dtype, *identity_arguments).item() == max_count - 1
    with pytest.raises(ValueError, match=f"dtype.*{max_count + 1} classes"):
        OPS.resample_argmax(x, None, 0, dtype, *identity_arguments)


def test_greater_raises_on_scalar_input(device):
    with pytest.raises(ValueError, match="input must have an axis"):
        OPS.resample_greater(torch.ones((), device=device), None, 0.5, 0, [], [], [], None, None)


@pytest.mark.parametrize("op", ["gather", "resample"])
def test_cross_entropy_op_matches_unfused(device, seeds, op):
    def check_case(rng, try_op):
        shape = [2, 3, *(rng.choice([1, 3, 70]) for _ in range(rng.randint(1, 2)))]
        arguments = draw_arguments(rng, op, device, shape, range(2, len(shape)), kernel=0)
        x = torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
        target = torch.randint(3, [2, *(m % 1000 for m in arguments[2])], device=device)
        ignore_index, reduction = (
            draw_extreme_or_default(rng, -100),
            draw_extreme_or_default(rng, 1),
        )
        loss, *_ = try_op(
            OPS.cross_entropy, x, target, None, reduction, ignore_index, 0.0, *arguments
        )
        expected = F.cross_entropy(getattr(OPS, op)(x, None, *arguments), target)
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(*(torch.autograd.grad(result, x) for result in (loss, expected)))

    run_for_seeds(seeds, check_case)

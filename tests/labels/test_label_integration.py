"""The arguments of resize_labels, and its support for PyTorch's transforms."""

import pytest
import torch

import torch_resize as tr

LABELS = torch.zeros(2, 3, 4, dtype=torch.uint8)


class LabelModel(torch.nn.Module):
    def forward(self, labels):
        return tr.resize_labels(labels, scale_factor=(2, 3), mode="cubic")


@pytest.mark.parametrize("edge", ["clamp", "periodic"])
@pytest.mark.parametrize(
    ("error", "message", "labels", "options"),
    [
        (TypeError, "labels .*list", [1], {}),
        (TypeError, "labels .*float32", LABELS.float(), {}),
        (TypeError, "labels .*bits8", LABELS.view(torch.bits8), {}),
        (ValueError, "labels .*got 0", LABELS[:, :0], {}),
        (ValueError, "size .*got 0", LABELS, {"size": (0, 2)}),
        (ValueError, "fill .*256", LABELS, {"fill": 256}),
        (ValueError, "nan_policy .*'omit'", LABELS, {"nan_policy": "omit"}),
        (ValueError, "alpha_dim .*0", LABELS, {"alpha_dim": 0}),
        (ValueError, r"offset .*\[3\]", LABELS, {"offset": torch.ones(3)}),
        (TypeError, "keyword .*out", LABELS, {"out": LABELS}),
    ],
)
def test_invalid_arguments_raise(error, message, labels, options, edge):
    with pytest.raises(error, match=f"^{message}"):
        tr.resize_labels(labels, **{"size": (5, 6), "edge": edge, **options})


def test_raw_op_passes_opcheck(device):
    labels, spec = torch.randint(4, (5, 3), device=device).T, [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    op = torch.ops.torch_resize.resample_labels.default
    torch.library.opcheck(op, (labels, None, 0, [1], [7], spec, None, None))
    with pytest.raises(TypeError, match=r"labels .*float32"):
        op(labels.float(), None, 0, [1], [7], spec, None, None)


def test_vmap_equals_loop(device):
    labels, scales = torch.randint(4, (3, 5, 6), device=device), torch.rand(3, 2, device=device)

    def resize(labels, scale):
        return tr.resize_labels(labels, (7, 4), scale_factor=scale)

    expected = torch.stack([resize(*pair) for pair in zip(labels, scales, strict=True)])
    assert torch.equal(torch.vmap(resize)(labels, scales), expected)
    assert torch.equal(torch.vmap(LabelModel(), 1, 1)(labels), tr.resize_labels(
        labels, (6, 18), dims=(0, 2), mode="cubic"
    ))  # fmt: skip


def test_compiled_graph_supports_all_sizes(device, compiler):
    compiled = torch.compile(LabelModel(), backend=compiler, fullgraph=True, dynamic=True)
    for shape in ((4, 5, 6), (3, 9, 7)):
        labels = torch.randint(4, shape, device=device)
        assert torch.equal(compiled(labels), LabelModel()(labels))
    assert compiler.frame_count == 1


def test_exported_program_and_fx_graph_equal_eager(device):
    model, labels = LabelModel(), torch.randint(4, (2, 9, 4), device=device)
    shapes = [{1: torch.export.Dim("height", max=4096)}]
    program = torch.export.export(model, (LABELS.to(labels),), dynamic_shapes=shapes)
    assert torch.equal(program.run_decompositions().module()(labels), model(labels))
    assert torch.equal(torch.fx.symbolic_trace(model)(labels), model(labels))

"""The formats of exported programs and pickles, which later releases must load identically."""

import pickle
from pathlib import Path

import make_artifacts
import pytest
import torch

import torch_resize as tr
from torch_resize._core import specs
from torch_resize._core.ops import split_arguments
from torch_resize._native import extension

RELEASED_MODULES = ["ResizeNearest", "Upsample", "UpsampleConv2d", "UpsamplingNearest2d"]
MAPPING = "int algorithm, int[] dims, SymInt[] {}, SymInt[] rules, Tensor? scale, Tensor? offset)"
OVERLAP = (
    "Tensor logits, Tensor target, Tensor? pos_weight, bool is_sigmoid, int? ignore_index, "
    "bool has_loss, float gamma, float? alpha"
)
LOSS = (
    "Tensor logits, Tensor target, Tensor? weight, int reduction, int ignore_index, "
    "float label_smoothing"
)


@pytest.mark.parametrize(
    ("name", "leading", "size", "result"),
    [
        ("gather", "Tensor input, Scalar? fill", "size", "Tensor"),
        ("gather_into", "Tensor input, Tensor(a!) out", "size", "()"),
        ("gather_transpose", "Tensor grad_output", "input_size", "Tensor"),
        ("gather_transpose_into", "Tensor grad_output, Tensor(a!) out", "input_size", "()"),
        ("gather_add", "Tensor input, Tensor other", "size", "Tensor"),
        ("gather_cat", "Tensor[] inputs, int dim", "size", "Tensor"),
        ("source_indices", "Tensor like, SymInt n", "size", "Tensor"),
        ("gather_fill_into", "Tensor input, Tensor(a!) out, Scalar? fill", "size", "()"),
        ("permute", "Tensor input", "size", "Tensor"),
        ("permute_transpose", "Tensor grad_output", "input_size", "Tensor"),
        ("resample", "Tensor input, Scalar? fill", "size", "Tensor"),
        ("resample_into", "Tensor input, Tensor(a!) out, Scalar? fill", "size", "()"),
        ("resample_transpose", "Tensor grad_output", "input_size", "Tensor"),
        ("resample_transpose_into", "Tensor grad_output, Tensor(a!) out", "input_size", "()"),
        ("resample_add", "Tensor input, Tensor other", "size", "Tensor"),
        ("resample_cat", "Tensor[] inputs, int dim", "size", "Tensor"),
        ("cross_entropy", LOSS, "size", "(Tensor loss, Tensor softmax, Tensor total_weight)"),
        (
            "cross_entropy_backward",
            f"Tensor grad_loss, Tensor softmax, Tensor total_weight, {LOSS}",
            "size",
            "Tensor",
        ),
        ("overlap_sums", OVERLAP, "size", "(Tensor sums, Tensor softmax)"),
        ("overlap_sums_backward", f"Tensor grad_sums, Tensor softmax, {OVERLAP}", "size", "Tensor"),
        (
            "resample_argmax",
            "Tensor input, Scalar? fill, int dim, ScalarType dtype",
            "size",
            "Tensor",
        ),
        ("resample_greater", "Tensor input, Scalar? fill, float threshold", "size", "Tensor"),
        ("resample_labels", "Tensor labels, Scalar? fill", "size", "Tensor"),
    ],
)
def test_op_schemas_are_stable(name, leading, size, result):
    schema = str(getattr(torch.ops.torch_resize, name).default._schema)
    assert schema == f"torch_resize::{name}({leading}, {MAPPING.format(size)} -> {result}"


@pytest.mark.parametrize(
    ("name", "leading", "result"),
    [
        ("preprocess", "", "Tensor"),
        ("preprocess_into", "Tensor(a!) out, ", "()"),
        ("locate_images", "", "Tensor"),
    ],
)
def test_preprocess_schemas_are_stable(name, leading, result):
    assert str(getattr(torch.ops.torch_resize, name).default._schema) == (
        f"torch_resize::{name}({leading}Tensor[] images, Tensor? boxes, str layout, SymInt[] size, "
        "str fit, int short_side, str crop_rounding, int[] rules, float[] fill, float[] mean, "
        f"float[] std, bool reverse_channels, ScalarType dtype, bool channels_last) -> {result}"
    )


@pytest.mark.parametrize(
    ("spec", "sources"),
    [
        ((0, 3, 3, 2, 1, 1), [0, 0, 0, 1, 2, 2]),  # Floor, at scale 3/2 and offset 1.
        ((1, 0, 0, 0, 0, 1), [0, 1, 1, 2, 3, 3]),  # Centered.
        ((2, 2, 0, 0, 0, 1), [0, 1, 2, 2, 3, 3]),  # Corners, ceil.
        ((3, 3, 0x4000000000000000, 0, 0, 0), [0, 0, 1, 1, 2, 2]),  # PyTorch's, at scale 2.0.
        ((4, 3, 4, 0x40400000, 0, 0), [0, 0, 0, 1, 1, 1]),  # ONNX asymmetric, floor, at scale 3.0.
        ((5, 1, 2, 0, 0, 0), [2, 1, 0, 1, 2, 3]),  # Reflect, 2 before.
        ((6, 0, 0, 0, 0, 0), [3, 2, 1, 0]),  # Reverse.
        ((7, 3, 1, 1, 2, 1), [0, 0, 0, 1, 2, 3, 0]),  # Filled, at scale 1 and offset 2.
        ((8, 0, 1, 1, 0, 1), [0, 1, 2, 3, 0]),  # Filled and centered, at scale 1.
        ((9, 0, 3, -2, 0, 0), [3, 1]),  # A slice from 3, in steps of -2.
    ],
)
def test_spec_encodings_are_stable(spec, sources):
    actual = torch.ops.torch_resize.gather(
        torch.arange(4), None, 0, [0], [len(sources)], spec, None, None
    )
    assert actual.tolist() == sources


@pytest.mark.parametrize(
    ("enum", "names"),
    [
        (
            "spec_kinds",
            "offset centered corners convention onnx pad reverse offset_filled centered_filled "
            "slice centered_corners crop crop_filled",
        ),
        ("roundings", "round_prefer_ceil round_prefer_floor ceil floor round_to_even round_to_odd"),
        ("pad_modes", "constant reflect symmetric clamp_to_edge zero periodic anti_periodic"),
        ("algorithms", "segmented atomic"),
        (
            "kernels",
            "linear cubic lanczos3 lanczos4 lanczos5 box area adaptive opencv_area hamming",
        ),
        ("edges", "clamp renormalize"),
        ("fixed_point_modes", f"floating {make_artifacts.FIXED_POINT_MODES}"),
        ("onnx_coordinates", make_artifacts.COORDINATES),
        ("conventions", make_artifacts.CONVENTIONS),
    ],
)
def test_enum_values_are_stable(enum, names):
    members = [name if isinstance(name, str) else name[0] for name in getattr(extension, enum)]
    assert members[: len(names.split())] == names.split()


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("v*")), ids=lambda directory: directory.name
)
def artifact_directory(request):
    """A directory that make_artifacts.py wrote with one released version."""
    return request.param


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("v*/weighted")), ids=lambda path: path.parent.name
)
def weighted_directory(request):
    """The directory of one version's weighted and fused ops. Format 1 has none."""
    return request.param


def assert_matches_stored_result(artifact_directory, name, run):
    """Nearest results are exact. The summation order of weighted modes may vary by release."""
    results = torch.load(artifact_directory / "results.pt")
    tolerance = 1e-5 if artifact_directory.name == "weighted" else 0
    with torch.no_grad():
        actual = run(*results["inputs"])
    torch.testing.assert_close(actual, results[name], rtol=tolerance, atol=tolerance)


def test_stored_modules_reproduce_results(artifact_directory):
    modules = torch.load(artifact_directory / "modules.pt", weights_only=False)
    assert_matches_stored_result(
        artifact_directory, "modules", lambda x, _: [module(x) for module in modules]
    )
    assert [repr(module) for module in modules] == torch.load(artifact_directory / "results.pt")[
        "reprs"
    ]
    assert {type(module).__name__ for module in modules} >= set(RELEASED_MODULES)


def test_stored_state_dict_reproduces_result(artifact_directory):
    results, decoder = torch.load(artifact_directory / "results.pt"), make_artifacts.make_decoder()
    decoder.load_state_dict(torch.load(artifact_directory / "state_dict.pt"))
    assert torch.equal(decoder(results["inputs"][0]), results["modules"][-1])


class UnpicklerWithoutOverride(pickle.Unpickler):
    """Formats 1 and 2 list override(), the one public name that has been removed."""

    def find_class(self, module, name):
        return None if name == "override" else super().find_class(module, name)


def test_stored_fused_model_reproduces_result_after_revert(artifact_directory):
    results = torch.load(artifact_directory / "results.pt")
    model = tr.revert(torch.load(artifact_directory / "modules.pt", weights_only=False)[-1])
    assert torch.equal(model(results["inputs"][0]), results["modules"][-1])


def test_stored_functions_and_values_unpickle(artifact_directory):
    with open(artifact_directory / "values.pickle", "rb") as file:
        values = UnpicklerWithoutOverride(file).load()
    values["named"].pop("torch_resize.override", None)
    current = make_artifacts.collect_public_values()
    assert values["named"].items() <= current["named"].items()
    assert set(map(repr, values["members"])) <= set(map(repr, current["members"]))
    (restored,) = values["transpose"].encode_batch([torch.ones(1, 3, 4)], [values["state"]])
    assert restored.shape == (1, 8, 9)


def test_stored_fx_graph_reproduces_results(artifact_directory):
    graph = torch.load(artifact_directory / "fx_graph.pt", weights_only=False)
    assert_matches_stored_result(artifact_directory, "fx_graph", lambda x, _: graph(x))


def test_stored_exported_program_reproduces_results(artifact_directory):
    program = torch.export.load(artifact_directory / "program.pt2")
    assert_matches_stored_result(artifact_directory, "program", program.module())
    calls = [node for node in program.graph.nodes if str(node.target).startswith("torch_resize.")]
    assert len({node.target for node in calls}) >= 7
    assert {node.args[-3][0] for node in calls} >= set(range(7))


def test_stored_weighted_modules_reproduce_results(weighted_directory):
    modules, losses = torch.load(weighted_directory / "modules.pt", weights_only=False)
    assert_matches_stored_result(
        weighted_directory, "modules", lambda x, *_: [module(x) for module in modules]
    )
    assert_matches_stored_result(
        weighted_directory, "losses", lambda x, target, _: [loss(x, target) for loss in losses]
    )
    assert (
        list(map(repr, modules + losses)) == torch.load(weighted_directory / "results.pt")["reprs"]
    )

    new_loss = make_artifacts.make_loss_modules()[-1]
    new_loss.load_state_dict(torch.load(weighted_directory / "state_dict.pt"))
    assert torch.equal(new_loss.weight, losses[-1].weight)


def test_stored_weighted_graphs_reproduce_results(weighted_directory):
    assert_matches_stored_result(
        weighted_directory,
        "fx_graph",
        torch.load(weighted_directory / "fx_graph.pt", weights_only=False),
    )
    assert_matches_stored_result(
        weighted_directory,
        "program",
        torch.export.load(weighted_directory / "program.pt2").module(),
    )


def test_format_2_covers_every_op_spec_kind_enum_member_and_module():
    directory = Path(__file__).parent / "v2"
    calls = [
        node
        for path in directory.rglob("program.pt2")
        for node in torch.export.load(path).graph.nodes
        if str(node.target).startswith("torch_resize.")
    ]
    args = [split_arguments(node.args)[1] for node in calls]
    all_specs = [
        spec for a in args if a.rules for spec in specs.unflatten_specs(a.rules, len(a.dims))
    ]
    filters = [spec for spec in all_specs if isinstance(spec, specs.FilterSpec)]
    maps = [getattr(spec, "coordinates", spec) for spec in all_specs]

    def collect_field(kind, field):
        return {getattr(spec, field) for spec in maps if spec.is_kind(kind)}

    assert len({node.target for node in calls}) == 20
    assert {a.algorithm for a in args} == set(range(2))
    assert {spec.kind for spec in maps} == set(range(13))
    assert collect_field("offset", "mode") == set(range(6))
    assert collect_field("convention", "mode") == set(range(12))
    assert collect_field("pad", "mode") == set(range(7))
    assert collect_field("onnx", "a") == set(range(7))
    assert {spec.kernel for spec in filters} == set(range(9))
    assert {spec.edge for spec in filters} == set(range(2))
    assert {spec.fixed_point_mode for spec in filters} == set(range(6))

    modules, losses = torch.load(directory / "weighted/modules.pt", weights_only=False)
    modules += losses + torch.load(directory / "modules.pt", weights_only=False)
    assert (
        len({type(module) for module in modules if type(module).__module__ == tr.nn.__name__}) == 7
    )

"""The private PyTorch symbols that the package uses exist, and only one module references them."""

import ast
import re
from pathlib import Path

import pytest
import torch

import torch_resize as tr
from torch_resize._core import torch_compat
from torch_resize._core.torch_compat import PrivateSymbol


@pytest.mark.parametrize("symbol", PrivateSymbol)
def test_private_symbol_resolves(symbol):
    if "distributed" in symbol.value and not torch.distributed.is_available():
        pytest.skip("needs torch.distributed")
    assert symbol.original is not None and symbol.is_imported()


def test_compiler_config_entry_has_process_wide_default():
    entry = PrivateSymbol.COMPILER_CONFIG_ENTRIES.original["cache_key_tag"]
    assert hasattr(entry, "env_value_default")


def test_evaluate_at_trace_time_matches_assume_constant_result():
    actual = torch_compat.evaluate_at_trace_time(lambda: None)
    expected = torch.compiler.assume_constant_result(lambda: None)
    assert vars(actual).items() <= vars(expected).items()


def test_specialize_signed_zero_guards_on_sign():
    def fill_with_zero(x, value):
        return torch.full_like(x, torch_compat.specialize_signed_zero(value))

    compiled = torch.compile(fill_with_zero, backend="eager", fullgraph=True, dynamic=True)
    assert [compiled(torch.ones(()), v).signbit().item() for v in (0.0, -0.0)] == [False, True]


def find_private_names(source):
    """Yield the private module paths and attributes that may be PyTorch's."""
    yield from re.findall(r"\btorch(?:\.\w+)*\._[a-zA-Z]\w*", source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "torch":
            yield from (alias.name for alias in node.names if alias.name.startswith("_"))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            yield from re.findall(r"^_[a-zA-Z]\w*", node.attr)


def test_only_torch_compat_references_private_symbols():
    standard_library_names = {"_asdict", "_fields", "_field_defaults", "_replace", "_config"}
    for path in set(Path(tr.__file__).parent.rglob("*.py")) - {Path(torch_compat.__file__)}:
        assert set(find_private_names(path.read_text())) <= standard_library_names, path

"""The examples, and the code in the README, the docs and the docstrings."""

import doctest
import importlib.util
import inspect
import re

import pytest
import torch
from utils.processes import ROOT, run_python

import torch_resize as tr

EXAMPLES = {
    "feature_pyramid": "torchvision",
    "vae_decoder": "diffusers",
    "unet": "segmentation_models_pytorch",
}


def find_code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_model_matches_pytorch(name):
    if not importlib.util.find_spec(EXAMPLES[name]):
        pytest.skip(f"needs {EXAMPLES[name]}")
    assert "same outputs and gradients" in run_python(f"examples/{name}.py")


def test_photos_example_matches_pillow(tmp_path):
    pytest.importorskip("torchvision")
    assert "same pixels" in run_python("examples/photos.py", "--output", tmp_path / "photos.png")
    assert (tmp_path / "photos.png").exists()


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if find_code_blocks(page)
    ],
    ids=lambda page: page.name,
)
def test_documentation_code_blocks_run(page, tmp_path):
    """Runs each page's code blocks in order. The blocks contain their own assertions."""
    code = find_code_blocks(page)
    if not importlib.util.find_spec("onnxscript"):
        code = [block for block in code if "torch.onnx" not in block]
    preamble = f"import os, torch_resize; os.chdir({str(tmp_path)!r})"
    (tmp_path / "page.py").write_text("\n".join([preamble, *code, "print('finished')"]))
    assert run_python(tmp_path / "page.py").endswith("finished\n")


def list_public_callables():
    """Returns the distinct functions and classes in the `__all__` of the public modules."""
    modules = [tr, tr.nn, tr.shape, tr.compat.mps, tr.compat.onnx, tr.compat.tf]
    members = {}
    for module in modules:
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                members.setdefault(member, f"{module.__name__}.{name}")
    return [pytest.param(member, id=name) for member, name in members.items()]


def find_doctests(member):
    # Doctest's own recursion skips methods whose `__module__` differs from their class's.
    attributes = vars(member) if isinstance(member, type) else ()
    methods = [getattr(member, name) for name in attributes if not name.startswith("_")]
    finder = doctest.DocTestFinder(recurse=False)
    return [
        test
        for owner in (member, *filter(inspect.isroutine, methods))
        for test in finder.find(owner, module=False, globs={"torch": torch, "tr": tr})
    ]


def test_public_callables_include_every_doctest_example():
    sources = [path.read_text() for path in (ROOT / "torch_resize").rglob("*.py")]
    expected_count = sum(source.count(">>> ") for source in sources)
    tests = [test for case in list_public_callables() for test in find_doctests(*case.values)]
    assert sum(len(test.examples) for test in tests) == expected_count > 100


@pytest.mark.parametrize("member", list_public_callables())
def test_public_callable_has_passing_example(member):
    runner = doctest.DocTestRunner()
    for test in find_doctests(member):
        runner.run(test)
    assert runner.tries > 0 and runner.failures == 0
    assert not tr.is_enabled()

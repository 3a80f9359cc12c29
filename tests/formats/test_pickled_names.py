"""New pickles name only public modules, and the private modules in old pickles still resolve."""

import io
import pickle
import re
from pathlib import Path

import make_artifacts
import pytest
import torch
from utils.processes import run_python

import torch_resize as tr
from torch_resize._pickle_compat import LEGACY_MODULES

PRIVATE_MODULE = rb"torch_resize[a-z.]*\._[a-z_]+"


class RecordingUnpickler(pickle.Unpickler):
    """Collects the modules of the globals in a pickle."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        return None if name == "override" else super().find_class(module, name)  # Removed in 0.3.


def test_new_pickles_do_not_reference_private_modules():
    with tr.enable() as switch:
        pass
    values = [
        switch,
        make_artifacts.collect_public_values(),
        make_artifacts.make_modules(),
        make_artifacts.make_weighted_modules(),
        make_artifacts.make_loss_modules(),
        torch.fx.symbolic_trace(make_artifacts.Functions()),
        torch.fx.symbolic_trace(make_artifacts.WeightedFunctions()),
    ]
    data = pickle.dumps(values, protocol=2)
    assert re.findall(PRIVATE_MODULE, data) == []
    restored = pickle.loads(data)
    assert restored[1]["named"] == values[1]["named"]
    assert repr(restored[2:5]) == repr(values[2:5])
    assert [graph.code for graph in restored[5:]] == [graph.code for graph in values[5:]]


def test_legacy_modules_match_stored_pickles():
    """Each values.pickle holds every public callable of its version."""
    modules = set()
    for path in Path(__file__).parent.glob("v*/values.pickle"):
        unpickler = RecordingUnpickler(path.read_bytes())
        unpickler.load()
        modules |= {name for name in unpickler.modules if re.match(PRIVATE_MODULE, name.encode())}
    assert modules == {
        f"{package}.{name}" for package, names in LEGACY_MODULES.items() for name in names
    }


@pytest.mark.parametrize("package", ["torch_resize._weighted", "torch_resize.compat.mps._resize"])
def test_legacy_module_resolves_before_package_is_imported(package):
    data = f"c{package}\nresize\n.".encode()
    output = run_python("-c", f"import pickle; print(pickle.loads({data!r}).__module__)")
    assert output.strip() == package.rpartition(".")[0]


def test_legacy_switch_class_unpickles_from_version_0_2():
    state = {
        "_groups": frozenset({"pad"}),
        "_start": {"interpolate": (0, 0), "pad": (0, 0)},
        "_end": {"interpolate": (0, 0), "pad": (3, 1)},
        "_before": frozenset(),
    }
    # An instance of the legacy class, then its state without the header and the STOP opcode.
    data = b"\x80\x02ctorch_resize._switch\nSwitch\n)\x81" + pickle.dumps(state, 2)[2:-1] + b"b."
    switch = pickle.loads(data)
    assert switch.calls == {"pad": (3, 1)} and not tr.is_enabled()
    with switch:
        assert tr.is_enabled()
    assert not tr.is_enabled()

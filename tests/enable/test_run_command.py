"""`python -m torch_resize run`, which runs a script under enable()."""

import os
import subprocess
import sys

from utils.processes import ROOT, run_python


def test_run_command_reports_call_counts(tmp_path):
    (tmp_path / "sibling.py").write_text("SIZE = 4")
    (tmp_path / "script.py").write_text(
        "import atexit, os, pickle, sys, torch, sibling\n"
        "class State: pass\n"
        "atexit.register(lambda: print(type(pickle.loads(pickle.dumps(State()))).__name__))\n"
        "assert os.path.isabs(__file__)\n"
        "torch.nn.functional.interpolate(torch.ones(1, 1, 2), sibling.SIZE, mode='linear')\n"
        "print(__name__, *sys.argv[1:])\n"
        "sys.exit(3)"
    )

    def run_command(*arguments):
        command = [sys.executable, "-m", "torch_resize", "run", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    process = run_command(os.path.relpath(tmp_path / "script.py", ROOT), "--", "--help", "x")
    assert (process.returncode, process.stdout) == (3, "__main__ -- --help x\nState\n")
    assert ["interpolate", "1", "0"] in [line.split() for line in process.stderr.splitlines()]
    assert "script must be a file, got 'none.py'" in run_command("none.py").stderr


def test_run_command_enables_data_loader_workers(tmp_path):
    (tmp_path / "script.py").write_text(
        """
import torch
def get_node_name(_):
    x = torch.ones(1, 1, 2, requires_grad=True)
    return torch.nn.functional.interpolate(x, 4).grad_fn.name()
if __name__ == "__main__":
    options = {"num_workers": 1, "multiprocessing_context": "forkserver"}
    print(*torch.utils.data.DataLoader([0], collate_fn=get_node_name, **options))
"""
    )
    stdout = run_python("-m", "torch_resize", "run", tmp_path / "script.py")
    assert stdout == "TorchResizeGatherBackward\n"

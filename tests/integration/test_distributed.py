"""DTensor and DistributedDataParallel, in two processes that run distributed_worker.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from utils.processes import run_python


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_dtensor_and_ddp_checks_pass_in_two_processes(tmp_path):
    def run_worker(rank):
        worker = ("-m", "tests.integration.distributed_worker", tmp_path / "store", rank)
        return run_python(*worker, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

    with ThreadPoolExecutor(2) as pool:
        assert [stdout.strip() for stdout in pool.map(run_worker, (0, 1))] == ["passed"] * 2

"""Random options of a weighted resize, with numbers that float64 holds exactly."""

import torch

from utils.filter_oracle import MODES


def draw_filter_options(rng, edges):
    """Returns options that both resize() and filter_oracle.compute_rows() take."""
    options = {"mode": rng.choice(MODES), "antialias": rng.random() < 0.5}
    options["edge"] = rng.choice(edges)
    scale_factor, offset = rng.choice([0.25, 0.625, 1, 1.5, 3]), rng.randint(-160, 160) / 8
    options |= rng.choice(
        [
            {},
            {},
            {"align_corners": True},
            {"center_result": False},
            {"scale_factor": scale_factor},
            {"offset": offset},
            {"scale_factor": scale_factor, "offset": offset},
        ]
    )
    return options | ({"fill": 1} if rng.random() < 0.2 else {})


def convert_to_tensors(rng, options, device):
    """Returns `options`, in which an explicit scale and its offset may be tensors."""
    names = ("scale_factor", "offset") if "scale_factor" in options else ()
    return options | {
        name: torch.tensor(options[name], device=device)
        for name in names
        if name in options and rng.random() < 0.5
    }

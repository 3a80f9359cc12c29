"""Draws docs/maps.png. Needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import torch

import torch_resize as tr

CONVENTIONS = (
    "torch torch_exact tf tf_align_corners tf_half_pixel opencv opencv_exact opencv4_exact pillow "
    "pillow_16bit scipy scipy_grid"
)
# Lengths at which the rows differ: by ties of both parities, and by rounding errors.
PANELS = [
    ("rounding", [mode.name for mode in tr.Rounding], 6, 16, {"center_result": False}),
    ("convention", CONVENTIONS.split(), 14, 21, {}),
]

figure, panels = plt.subplots(2, figsize=(8, 6), height_ratios=(1, 2), layout="constrained")
for panel, (option, names, n, m, fixed) in zip(panels, PANELS, strict=True):
    maps = torch.stack([tr.source_indices(n, m, **{option: name}, **fixed) for name in names])
    panel.imshow(maps, cmap="tab20", vmin=0, vmax=19, alpha=0.6, aspect="auto")
    for row, sources in enumerate(maps.tolist()):
        for output, source in enumerate(sources):
            panel.text(output, row, source, ha="center", va="center", size=8)
    call = ", ".join([str(n), str(m), f"{option}=...", *(f"{k}={v}" for k, v in fixed.items())])
    panel.set(title=f"source_indices({call})", xticks=range(m))
    panel.set_yticks(range(len(names)), names)
figure.savefig(Path(__file__).with_name("maps.png"), dpi=100)

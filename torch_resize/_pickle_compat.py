"""Makes the names that pickles and FX graphs store independent of the file layout."""

import sys

# RELEASED: the private modules that pickles of versions 0.1 and 0.2 name, by public namespace.
# Later versions store only public names, so this list is closed. A module that still has one of
# these names must be imported eagerly, and must export the public names that it once defined.
LEGACY_MODULES = {
    "torch_resize": (
        "_convert", "_crop", "_decisions", "_fused", "_interpolate", "_loss", "_native", "_resize",
        "_switch", "_upsample_conv", "_weighted",
    ),
    "torch_resize.shape": ("_blocks", "_pad", "_slices"),
    "torch_resize.compat.mps": ("_conv_transpose", "_resize", "_shape"),
}  # fmt: skip


def register_namespace(name: str) -> None:
    """Make the package `name` the module under which its public callables are pickled.

    Also alias its legacy modules to it. Call this at the end of the package's __init__.py.
    """
    namespace = sys.modules[name]
    for member in (getattr(namespace, export) for export in namespace.__all__):
        if callable(member) and "._" in member.__module__:
            member.__module__ = name
    for legacy_name in LEGACY_MODULES.get(name, ()):
        sys.modules.setdefault(f"{name}.{legacy_name}", namespace)

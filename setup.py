"""Compiles every module in streamreg/kernels that has a .pxd beside it."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Fused multiply-adds would make results differ between processors.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
if os.name == "nt":
    FLAGS = ["/D__builtin_prefetch=(void)"]
if sys.platform == "linux":
    FLAGS.append("-fno-plt")
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "infer_types": True,
    "auto_pickle": False,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
}

kernels = [
    Extension(
        f"streamreg.kernels.{types.stem}",
        [types.with_suffix(".py").as_posix()],
        extra_compile_args=FLAGS,
    )
    for types in sorted(Path("streamreg/kernels").glob("*.pxd"))
]
setup(
    ext_modules=cythonize(kernels, build_dir="build", quiet=True, compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": os.cpu_count()}},
)

"""Compiles every module under streamreg/kernels that has a .pxd beside it."""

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
        ".".join(types.with_suffix("").parts),
        [types.with_suffix(".py").as_posix()],
        extra_compile_args=FLAGS,
    )
    for types in sorted(Path("streamreg/kernels").rglob("*.pxd"))
]
# Cython's support code goes in one module, which shortens both the build and the import.
support = Extension("streamreg.kernels._support", [], extra_compile_args=FLAGS)
modules = cythonize(
    [*kernels, support],
    shared_utility_qualified_name=support.name,
    compiler_directives=DIRECTIVES,
    build_dir="build",
    quiet=True,
)
setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})

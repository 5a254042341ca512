"""Maps the source folders to packages, and compiles each module that imports cython."""

import compileall
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

PACKAGE_FOLDERS = {
    "convexdsl": "convexdsl",
    "convexdsl_grammar": "grammar",
    **{name: f"backends/{name}" for name in find_packages("backends", exclude=["*.*"])},
}
# Memoryview support is compiled once, here, instead of into every module.
SHARED_RUNTIME = "convexdsl._cython_runtime"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "cpow": True,
    # Without these two, there is less to compile.
    "auto_pickle": False,
    "binding": False,
}
FLAGS = [] if sys.platform == "win32" else ["-O3", "-g0", "-fno-math-errno", "-fno-wrapv"]
# These modules are written for the compiler's vectoriser. Where the compiler knows the wider
# instructions, each is built again for them, and convexdsl/processor.py chooses at import.
VECTORISED = {"convexdsl_ipm.linalg.factor", "convexdsl_ipm.linalg.substitution"}
VECTOR_OPTIONS = [
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-ffp-contract=fast",
    # GCC is to vectorise the loops of constant length, as they are written, and no others.
    "-fdisable-tree-cunrolli",
    "-fvect-cost-model=very-cheap",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
]
# Sums vectorise where they may be reordered, and maxima where they may also disregard NaN.
SUMS = ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
SUMS_AND_MAXIMA = [*SUMS, "-ffinite-math-only"]
REDUCING = {
    "convexdsl.checking.products": SUMS_AND_MAXIMA,
    "convexdsl_ipm.vectors": SUMS_AND_MAXIMA,
    "convexdsl_ipm.cones.orthant": SUMS_AND_MAXIMA,
    "convexdsl_risk.design": SUMS,
    "convexdsl_risk.methods.sweeps": SUMS,
    "convexdsl_risk.methods.dual_sweeps": SUMS,
}
WIDER_BUILDS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"],
}


def packages() -> list[str]:
    return [
        name
        for package, folder in PACKAGE_FOLDERS.items()
        for name in [package, *(f"{package}.{inner}" for inner in find_packages(folder))]
    ]


def extensions() -> list[Extension]:
    runtime = Extension(SHARED_RUNTIME, ["build/_cython_runtime.c"], extra_compile_args=FLAGS)
    return [runtime] + [
        extension
        for package, folder in PACKAGE_FOLDERS.items()
        for path in sorted(Path(folder).rglob("*.py"))
        if re.search(r"^import cython$", path.read_text(encoding="utf-8"), re.MULTILINE)
        for extension in builds_of(
            ".".join([package, *path.relative_to(folder).with_suffix("").parts]), path
        )
    ]


def builds_of(name: str, source: Path) -> list[Extension]:
    if name not in VECTORISED:
        reducing = REDUCING.get(name, [])
        flags = FLAGS + (reducing if reducing and is_accepted(*reducing) else [])
        return [Extension(name, [source.as_posix()], extra_compile_args=flags)]
    flags = FLAGS + [flag for flag in VECTOR_OPTIONS if is_accepted(flag)]
    builds = [Extension(name, [source.as_posix()], extra_compile_args=flags)]
    for suffix, wider in WIDER_BUILDS.items():
        if is_accepted(*wider):
            copy = Path("build/wider", f"{name.replace('.', '_')}_{suffix}.py")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, copy)
            builds.append(
                Extension(f"{name}_{suffix}", [copy.as_posix()], extra_compile_args=flags + wider)
            )
    return builds


@cache
def is_accepted(*flags: str) -> bool:
    """Whether the C compiler takes these flags without a warning."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "")
    command = [*compiler, *flags, "-Werror", "-fsyntax-only", "-x", "c", os.devnull]
    return bool(compiler) and not subprocess.run(command, capture_output=True).returncode


def build(modules: list[Extension]) -> None:
    Path("build").mkdir(exist_ok=True)
    if {"editable_wheel", "--inplace"} & set(sys.argv):
        # Installers compile a wheel's bytecode. Without any, each start takes twice as long.
        for folder in PACKAGE_FOLDERS.values():
            compileall.compile_dir(folder, quiet=2)
    setup(
        packages=packages(),
        package_dir=PACKAGE_FOLDERS,
        package_data={"convexdsl_grammar": ["*.lark"], "convexdsl": ["py.typed", "report/*.html"]},
        ext_modules=cythonize(
            modules,
            build_dir="build",
            nthreads=os.cpu_count() or 0,
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED_RUNTIME,
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )


if __name__ == "__main__":
    build(extensions())

"""Compile the hot modules with Cython while the package is built, if there is a C compiler.

A module is compiled if a `.pxd` file with its C types lies beside it.
Without a compiler, the same `.py` files run more slowly, with the same results."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each package, and the folder that holds it.
PACKAGES = {"filterlib": ".", "postsift": "daemon"}
# Cython's support code is built once, as this module, and not into each of the others.
SUPPORT = "filterlib._cython_support"
DIRECTIVES = {"language_level": 3, "annotation_typing": False, "cpow": True, "auto_pickle": False}
# Fused multiply-add would round sums otherwise than Python does.
C_FLAGS = ["-g0", "-ffp-contract=off"]
# The environment's CFLAGS may name another level. Tests of the build do, to save time.
C_FLAGS += [] if "-O" in os.environ.get("CFLAGS", "") else ["-O3"]


def compile_modules(root: Path, folder: Path) -> Path:
    """Return a folder within `folder` that holds the extension modules, under their packages."""
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    sources = {SUPPORT: str(folder / "_cython_support.c")}
    for package, parent in PACKAGES.items():
        for types in sorted((root / parent / package).rglob("*.pxd")):
            name = ".".join(types.relative_to(root / parent).with_suffix("").parts)
            sources[name] = str(types.relative_to(root).with_suffix(".py"))
    extensions = cythonize(
        [Extension(name, [path], extra_compile_args=C_FLAGS) for name, path in sources.items()],
        build_dir=str(folder / "c"),
        include_path=[*PACKAGES.values()],
        shared_utility_qualified_name=SUPPORT,
        compiler_directives=DIRECTIVES,
        quiet=True,
    )
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(folder / "lib"), str(folder / "temp")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()
    return folder / "lib"


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        from setuptools.errors import CCompilerError, ExecError, PlatformError

        root, self.folder = Path(self.root), Path(tempfile.mkdtemp())
        try:
            built = compile_modules(root, self.folder)
        except (CCompilerError, ExecError, PlatformError) as error:
            self.app.display_warning(f"postsift will run uncompiled, and slowly: {error}")
            return
        for file in built.rglob("*.so"):
            place = file.relative_to(built)
            if version == "editable":
                beside_source = root / PACKAGES[place.parts[0]] / place
                beside_source.unlink(missing_ok=True)  # A running program may have it mapped.
                shutil.copy(file, beside_source)
            else:
                build_data["force_include"][str(file)] = str(place)
                build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, *_: Any) -> None:
        shutil.rmtree(self.folder)

"""Tell whether the build compiled the modules that have a `.pxd` file beside them."""

from importlib.util import find_spec

PROBLEM = "postsift was installed without its compiled modules, and scans about ten times slower"
REMEDY = (
    "Install a C compiler and Python's headers (on Debian: apt-get install gcc python3-dev), "
    "then install postsift again with pip's --force-reinstall --no-cache-dir."
)


def is_compiled() -> bool:
    """The build compiles all of them or none."""
    spec = find_spec("filterlib.weighing")
    return spec is not None and not str(spec.origin).endswith(".py")

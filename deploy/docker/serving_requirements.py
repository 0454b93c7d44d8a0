"""Print what the image needs as a requirements file: PostgreSQL's driver, but no training."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
by_name = {re.split(r"[^\w.-]", line)[0]: line for line in settings["project"]["dependencies"]}
for name in settings["tool"]["postsift"]["training-dependencies"]:
    del by_name[name]  # A name that is no dependency stops the build.
print(*by_name.values(), *settings["project"]["optional-dependencies"]["postgresql"], sep="\n")

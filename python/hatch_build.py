"""Builds libwasmsample from the checkout, and puts it in the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        if not (checkout / "capi").is_dir():
            raise RuntimeError("build the wheel in a whole checkout, since it needs the Go sources")
        if shutil.which("go") is None:
            raise RuntimeError("building wasmsample needs Go 1.26 and a C compiler on PATH")
        self.temp_dir = tempfile.TemporaryDirectory()
        # An editable install imports the package from the source tree.
        folder = Path(self.root, "src/wasmsample") if version == "editable" else Path(self.temp_dir.name)
        library = folder / "libwasmsample.so"
        env = {**os.environ, "CGO_ENABLED": "1"}
        subprocess.run(
            [
                "go",
                "build",
                "-buildmode=c-shared",
                "-tags=",
                "-trimpath",
                "-buildvcs=false",
                "-ldflags=-s",
                "-o",
                library,
                "./capi",
            ],
            cwd=checkout,
            env=env,
            check=True,
        )
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        if version != "editable":
            files = build_data["force_include"]
            files[str(library)] = f"wasmsample/{library.name}"
            subprocess.run(
                ["sh", "scripts/licences.sh", folder / "licences", "./capi"], cwd=checkout, env=env, check=True
            )
            files[str(folder / "licences")] = "wasmsample/licences"

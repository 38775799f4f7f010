"""Builds the lehr command into the wheel. GOOS and GOARCH choose another platform than this one."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The binary is static, so a Linux wheel suits every C library.
PLATFORMS = {
    ("linux", "amd64"): "manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}

# One line for each file that the command is built from.
SOURCES = (
    "{{if and .Module .Module.Main}}{{$dir := .Dir}}"
    + "".join(
        "{{range ." + kind + "}}{{$dir}}/{{.}}\n{{end}}"
        for kind in ("GoFiles", "SFiles", "HFiles", "EmbedFiles", "IgnoredGoFiles", "IgnoredOtherFiles")
    )
    + "{{end}}"
)


class GoBuild(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the binary to a wheel, and its sources to a source archive."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Run before the archive is written."""
        carried = Path(self.root, "go")
        self.module = carried if carried.is_dir() else Path(self.root).parent
        self.scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            self.add_sources(build_data)
        else:
            self.add_binary(version == "editable", build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Run after the archive is written."""
        self.scratch.cleanup()

    def add_sources(self, build_data: dict[str, Any]) -> None:
        """Put the Go module under go/."""
        listed = [Path(line) for line in self.go("list", "-deps", "-f", SOURCES, "./cmd/lehr").splitlines() if line]
        for path in [*listed, *(self.module / name for name in ("go.mod", "go.sum", "LICENSE"))]:
            build_data["force_include"][str(path)] = f"go/{path.resolve().relative_to(self.module.resolve()).as_posix()}"

    def add_binary(self, editable: bool, build_data: dict[str, Any]) -> None:
        """Put the binary in the package, and tag the wheel with its platform."""
        system, machine = self.go("env", "GOOS", "GOARCH").split()
        name = "lehr.exe" if system == "windows" else "lehr"
        binary = Path(self.root, "src", "lehr", "bin", name) if editable else Path(self.scratch.name, name)
        flags = f"-s -w -X github.com/lehr-solver/lehr/internal/cli.version=v{self.metadata.version}"
        self.go("build", "-buildvcs=false", "-trimpath", "-ldflags", flags, "-o", str(binary), "./cmd/lehr")
        if not editable:
            build_data["force_include"][str(binary)] = f"lehr/bin/{name}"
        build_data["extra_metadata"][str(self.module / "LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        if platform := PLATFORMS.get((system, machine)):
            build_data["tag"] = f"py3-none-{platform}"
        else:
            build_data["infer_tag"] = True

    def go(self, *args: str) -> str:
        """Run the go command in the module, and return its output."""
        go = shutil.which("go")
        if go is None:
            raise RuntimeError("building lehr from source needs Go on the PATH: https://go.dev/dl/")
        environment = {**os.environ, "CGO_ENABLED": "0"}
        return subprocess.run([go, *args], cwd=self.module, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

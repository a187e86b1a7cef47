"""The Conan 2 recipe: `conan create .` It needs Rust, as any build from source does."""

# Conan publishes no types.
# mypy: allow-subclassing-any, disable-error-code="import-not-found"

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout


class Tessera(ConanFile):
    name = "tessera"
    description = "An entity component system for C and C++ engines"
    license = "MIT OR Apache-2.0"
    settings = ("os", "arch", "compiler", "build_type")
    # Conan replaces this with an object of its own.
    options: Any = {"json": [True, False], "threads": [True, False]}  # noqa: RUF012
    default_options: ClassVar = {"json": True, "threads": True}
    # The libraries have a C interface, so one package serves every C++ standard.
    languages = "C"
    exports_sources = (
        "CMakeLists.txt",
        "Cargo.*",
        "LICENSE-*",
        "build.rs",
        "benches/*.rs",
        "cmake/*",
        "gdb/*.py",
        "include/*",
        "src/*",
    )

    def set_version(self) -> None:
        manifest = Path(self.recipe_folder, "Cargo.toml").read_text(encoding="utf-8")
        self.version = re.findall(r'^version = "(.*)"', manifest, re.MULTILINE)[0]

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["TESSERA_THREADS"] = bool(self.options.threads)
        toolchain.cache_variables["TESSERA_JSON"] = bool(self.options.json)
        toolchain.cache_variables["TESSERA_TOOL"] = False
        if target := self.conf.get("user.tessera:rust_target"):
            toolchain.cache_variables["TESSERA_RUST_TARGET"] = target
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        # CMake gets Tessera's own package files, and so the same targets as by any other way.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/tessera"]
        self.cpp_info.libs = ["tessera"]

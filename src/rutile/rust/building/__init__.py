"""Drives rustc: from a Rust file or a Cargo package to LLVM IR for the device, and to a library for the host."""

from rutile.rust.building.package import Package
from rutile.rust.building.passes import DeviceBuild, device_build, host_library
from rutile.rust.building.toolchain import Toolchain, toolchain

__all__ = ["DeviceBuild", "Package", "Toolchain", "device_build", "host_library", "toolchain"]

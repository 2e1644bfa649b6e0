"""Configures Kiln, and runs the command that KILN_COMMAND names, as on other people's machines."""

import ctypes
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
KILN = os.environ["KILN_COMMAND"]
MOCK = os.environ.get("KILN_MOCK_CUDA", "")
WHEELS = next(ROOT.glob(".venv/nvrtc-12.8/lib/*/site-packages/nvidia"), None)


def kiln(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([KILN, *arguments], env=os.environ | variables, capture_output=True, text=True)


def is_installed(library: str) -> bool:
    """Whether Kiln finds it with no setting."""
    if any(Path("/usr/local").glob(f"cuda*/lib*/{library}")):
        return True
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Libraries(unittest.TestCase):
    def test_each_has_a_version_or_a_reason(self) -> None:
        rows = json.loads(kiln("devices", "--json").stdout)["libraries"]
        names = {"NVRTC", "cuBLASLt", "cuDNN", "cuFFT", "cuSOLVER", "oneDNN", "OpenBLAS"}
        self.assertEqual({row["name"] for row in rows}, names)
        text = kiln("devices").stdout
        for row in rows:
            self.assertNotEqual(row["version"] is None, row["reason"] is None)
            self.assertRegex(row["version"] or "0.0", r"^\d+\.\d+")
            self.assertIn(row["version"] or row["reason"], text)

    def test_openblas_for_openmp_is_found_behind_the_one_for_pthreads(self) -> None:
        builds = {path.parent.name: path.parent for path in Path("/usr/lib").glob("*/openblas-*/libopenblas.so.0")}
        if not {"openblas-openmp", "openblas-pthread"} <= builds.keys():
            self.skipTest("the two builds are not both installed")
        for first in ("", str(builds["openblas-pthread"])):
            listing = kiln("devices", "--json", LD_LIBRARY_PATH=first, KILN_CPU_ISA="sse4").stdout
            (row,) = (row for row in json.loads(listing)["libraries"] if row["name"] == "OpenBLAS")
            self.assertIsNone(row["reason"])


@unittest.skipUnless(MOCK, "Kiln was built without CUDA")
class Gpus(InFolder):
    def setUp(self) -> None:
        super().setUp()
        for library in ("libnvrtc.so.12", "libcublasLt.so.12"):
            if is_installed(library):
                self.skipTest(f"this machine's own {library} would be found first")
        if WHEELS is None:
            self.skipTest("NVRTC 12.8 is not in .venv; ./dev test --all installs it")
        self.wheels = WHEELS
        (self.folder / "libcuda.so.1").symlink_to(MOCK)

    def found(self, gpus: str, home: Path) -> Any:
        settings = {"MOCK_CUDA": gpus, "CUDA_HOME": str(home), "CUDA_PATH": "", "LD_LIBRARY_PATH": str(self.folder)}
        return json.loads(kiln("devices", "--json", **settings).stdout)

    def library(self, name: str, gpus: str, home: Path) -> dict[str, str]:
        """Its version, or why there is none, for each device."""
        rows = [row for row in self.found(gpus, home)["libraries"] if row["name"] == name]
        return {device: row["version"] or row["reason"] for row in rows for device in row["devices"]}

    def test_cuda_home_may_be_a_wheel_or_the_folder_of_wheels(self) -> None:
        for home in (self.wheels / "cuda_nvrtc", self.wheels):
            self.assertEqual(self.library("NVRTC", "12080 90", home), {"cuda:0": "12.8"})

    def test_each_gpu_gets_the_newest_nvrtc_that_compiles_for_it(self) -> None:
        if not is_installed("libnvrtc.so.13"):
            self.skipTest("NVRTC 13 is not installed")
        versions = self.library("NVRTC", "13000 70 90", self.wheels)
        self.assertEqual(versions["cuda:0"], "12.8")
        self.assertRegex(versions["cuda:1"], r"^13\.")

    def test_a_gpu_without_a_fitting_nvrtc_is_told_which_to_install(self) -> None:
        for gpus in ("13000 70", "12080 90"):
            reasons = {row["backend"]: row["reason"] for row in self.found(gpus, self.folder)["missing"]}
            self.assertIn("install NVRTC 12,", reasons["cuda"])

    def test_cublaslt_follows_the_driver_and_not_the_build(self) -> None:
        self.assertIn("install cuBLASLt 12,", self.library("cuBLASLt", "12080 90", self.wheels)["cuda:0"])
        (self.folder / "cuda_nvrtc").symlink_to(self.wheels / "cuda_nvrtc")
        (self.folder / "cublas/lib").mkdir(parents=True)
        (self.folder / "cublas/lib/libcublasLt.so.12").symlink_to(MOCK)
        self.assertEqual(self.library("cuBLASLt", "12080 90", self.folder), {"cuda:0": "12.4"})
        versions = self.library("cuBLASLt", "13000 70 90", self.folder)
        self.assertEqual(versions["cuda:0"], "12.4")
        self.assertRegex(versions["cuda:1"], r"^13\." if is_installed("libcublasLt.so.13") else r"^12\.4")

    def test_a_cudnn_for_a_later_cuda_is_passed_over(self) -> None:
        versions = self.library("cuDNN", "13000 70 90", self.wheels)
        if not versions["cuda:1"][0].isdigit():
            self.skipTest(f"there is no cuDNN for CUDA 13: {versions['cuda:1']}")
        self.assertIn("is for CUDA 13; install the one for CUDA 12", versions["cuda:0"])


class Headers(InFolder):
    def configure(self, **headers: dict[str, str]) -> str:
        """What CMake says, given a folder of these headers for each library."""
        line = [os.environ.get("CMAKE", "cmake"), "-S", str(ROOT), "-B", str(self.folder / "build")]
        for library, files in headers.items():
            line.append(f"-DKILN_{library}_INCLUDE_DIR={self.folder / library}")
            for name, text in files.items():
                (self.folder / library / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / library / name).write_text(text + "\n")
        line += ["-DBUILD_TESTING=OFF", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        done = subprocess.run(line, capture_output=True, text=True)
        return " ".join((done.stdout + done.stderr).split())

    def compiled(self) -> str:
        commands = json.loads((self.folder / "build/compile_commands.json").read_text())
        files = [Path(command["file"]) for command in commands]
        return " ".join(file.read_text() if file.parent.name == "Unity" else str(file) for file in files)

    def test_what_is_too_old_is_left_out_with_the_reason(self) -> None:
        said = self.configure(
            CUDA={"cuda.h": "#define CUDA_VERSION 11080", "nvrtc.h": ""}, OPENCL={"CL/cl.h": "#define CL_VERSION_1_1 1"}
        )
        self.assertIn("no CUDA back end: cuda.h is too old: install the toolkit of CUDA 12", said)
        self.assertIn("no OPENCL back end: CL/cl.h is too old", said)
        self.assertNotRegex(self.compiled(), r"runtime/(cuda/|opencl/|vendor/cu)")

        said = self.configure(
            CUDA={"cuda.h": "#define CUDA_VERSION 12000"},
            CUBLAS={"cublasLt.h": "#define CUBLAS_VER_MAJOR 11"},
            CUDNN={"cudnn.h": "#define CUDNN_VERSION 7605"},
            CUFFT={"cufft.h": "#define CUFFT_VER_MAJOR 10"},
            CUSOLVER={"cusolverDn.h": "#define CUSOLVER_VER_MAJOR 10"},
            NCCL={"nccl.h": "#define NCCL_VERSION_CODE 2604"},
            ONEDNN={"oneapi/dnnl/dnnl.h": "#define DNNL_VERSION_MAJOR 1"},
            OPENBLAS={"openblas_config.h": '#define OPENBLAS_VERSION " OpenBLAS 0.2.20 "'},
        )
        self.assertIn("cublasLt.h is too old", said)
        self.assertIn("cudnn.h is too old", said)
        self.assertIn("dnnl.h is too old: install oneDNN 2", said)
        self.assertIn("openblas_config.h is too old: install OpenBLAS 0.3", said)
        self.assertNotRegex(self.compiled(), "runtime/vendor/(onednn|openblas)")
        self.assertRegex(said, "nccl.h is too old|no kiln::dist")
        self.assertIn("runtime/cuda/driver.cpp", self.compiled())
        self.assertNotIn("runtime/vendor/cu", self.compiled())

        said = self.configure(DLPACK={"dlpack/dlpack.h": "#define DLPACK_VERSION 050"})
        self.assertIn("dlpack.h is too old: install DLPack 0.6", said)
        self.assertIn("Configuring incomplete", said)


class Environment(unittest.TestCase):
    def launches(self, **variables: str) -> int:
        program = str(ROOT / "examples/kir/softmax.kir")
        return int(json.loads(kiln("explain", program, "--json", "--target", "cuda", **variables).stdout)["launches"])

    def test_a_flag_may_be_a_word(self) -> None:
        unfused = self.launches(KILN_FUSE="0")
        self.assertGreater(unfused, 1)
        for word in ("off", "False", "NO"):
            self.assertEqual(self.launches(KILN_FUSE=word), unfused)
        for word in ("", "1", "on", "true", "Yes"):
            self.assertEqual(self.launches(KILN_FUSE=word), 1)

    def test_debug_may_be_a_flag(self) -> None:
        program = str(ROOT / "examples/kir/collatz.kir")
        self.assertIn("kiln: ", kiln("run", program, KILN_DEVICE="cpu", KILN_DEBUG="on").stderr)
        self.assertEqual(kiln("run", program, KILN_DEVICE="cpu", KILN_DEBUG="off").stderr, "")

    def test_every_variable_refuses_what_it_cannot_understand(self) -> None:
        program = str(ROOT / "examples/kir/collatz.kir")
        names = ["FUSE", "LIBRARIES", "NCCL", "PERF_MAP", "DEBUG", "CACHE_LIMIT", "MEMORY_LIMIT", "CPU_ISA", "DEVICE"]
        for name in names:
            done = kiln("run", program, **{"KILN_DEVICE": "cpu", f"KILN_{name}": "maybe"})
            self.assertNotEqual(done.returncode, 0, name)
            self.assertRegex(done.stderr, f"KILN_{name}.*'maybe'")
        self.assertIn("KILN_FUSE is 'maybe'", kiln("dump", program, "--target", "cuda", KILN_FUSE="maybe").stderr)


if __name__ == "__main__":
    unittest.main()

"""Runs the kiln command, which KILN_COMMAND names, as a user would."""

import ast
import json
import math
import os
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

KILN = str(Path(os.environ["KILN_COMMAND"]).resolve())
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/kir"
KEPT = Path(__file__).resolve().parents[1] / "ir/data"
FORMATS = {"<f4": "f", "<i4": "i"}

SCALE = """kir 1
%x: f32[2, 2] = input(0)
%w: f32[2] = input(1)
%scaled = mul(%x, %w)
%y = add(%scaled, 1)
%rows = reduce.sum(%y, axes=[1])
output %y, %rows
"""
GATHER = """kir 1
%table: f32[2] = input(0)
%keys: i32[2] = input(1)
%twice = add(%table, %table)
%found = gather(%table, %keys)
output %twice, %found
"""
LONG_SUMS = """kir 1
%i: i32[3000017] = iota()
%t: f32[3000017] = cast(%i)
%x = sin(%t)
%total = reduce.sum(%x, axes=[0])
%running = scan.sum(%x, axis=0)
%some: f32[7] = slice(%running, starts=[16], steps=[500000])
output %total, %some
"""
AWKWARD = r"""kir 1
%"a\"b\\": f32[8] = input(0)
%"}\x0a<b>&amp;\\N é\xff\x00" = exp(%"a\"b\\")
output %"}\x0a<b>&amp;\\N é\xff\x00"
"""


def strict_json(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("KILN_")}
        self.environment |= {"KILN_DEVICE": "cpu", "KILN_CACHE_DIR": str(self.folder / "cache")}
        (self.folder / "scale.kir").write_text(SCALE)
        self.save("x.npy", "<f4", (2, 2), [1, 2, 3, 4])
        self.save("w.npy", "<f4", (2,), [10, 100])

    def kiln(self, line: str, *, text: str = "", status: int = 0, **variables: str) -> tuple[str, str]:
        """Gives the standard output and error. A word that starts with @ names an example."""
        words = [str(EXAMPLES / f"{word[1:]}.kir") if word[0] == "@" else word for word in line.split()]
        environment = self.environment | variables
        done = subprocess.run(
            [KILN, *words], input=text, cwd=self.folder, env=environment, capture_output=True, encoding="utf-8"
        )
        self.assertEqual(done.returncode, status, f"kiln {line}: {done.stderr}")
        return done.stdout, done.stderr

    def data(self, line: str, text: str = "") -> Any:
        return strict_json(self.kiln(f"{line} --json", text=text)[0])

    def error(self, status: int, line: str, text: str = "") -> str:
        output, errors = self.kiln(line, text=text, status=status)
        self.assertEqual(output, "")
        return errors

    def save(self, name: str, kind: str, shape: tuple[int, ...], values: list[float]) -> None:
        header = repr({"descr": kind, "fortran_order": False, "shape": shape}).encode().ljust(117) + b"\n"
        elements = struct.pack(f"<{len(values)}{FORMATS[kind]}", *values)
        (self.folder / name).write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements)

    def load(self, name: str) -> list[float]:
        content = (self.folder / name).read_bytes()
        end = 10 + struct.unpack("<H", content[8:10])[0]
        header = ast.literal_eval(content[10:end].decode())
        return list(struct.unpack(f"<{math.prod(header['shape'])}{FORMATS[header['descr']]}", content[end:]))

    def device_ids(self) -> list[str]:
        return [device["id"] for device in self.data("devices")["devices"]]


class Usage(CommandTest):
    def test_help_and_version(self) -> None:
        self.assertRegex(self.kiln("--version")[0], r"^kiln \d+\.\d+\.\d+\n$")
        for name in ("devices", "dump", "run", "explain", "bench", "cache"):
            self.assertIn(name, self.kiln("--help")[0])
            self.assertIn("--help", self.kiln(f"{name} --help")[0])

    def test_a_wrong_command_line_exits_with_2(self) -> None:
        for line in ("", "melt", "run", "cache", "dump scale.kir --stage x", "bench scale.kir --samples 0"):
            self.assertNotEqual(self.error(2, line), "")

    def test_bad_input_exits_with_1(self) -> None:
        self.assertIn("cannot open 'absent.kir'", self.error(1, "explain absent.kir"))
        self.assertIn("folder", self.error(1, "explain ."))
        self.assertRegex(self.error(1, "dump -", "kir 1\n%y = nope()\n"), r"^<stdin>:2:6: ")

    def test_a_missing_device_exits_with_3(self) -> None:
        self.assertIn("opencl:99", self.error(3, "--device opencl:99 explain scale.kir"))

    def test_a_full_disk_is_an_error(self) -> None:
        with Path("/dev/full").open("w") as full:
            done = subprocess.run([KILN, "cache", "info"], stdout=full, stderr=subprocess.PIPE, env=self.environment)
        self.assertEqual(done.returncode, 1)

    def test_every_back_end_has_devices_or_a_reason(self) -> None:
        found = self.data("devices")
        backends = {item["backend"] for item in found["devices"] + found["missing"]}
        self.assertEqual(backends, {"cpu", "cuda", "opencl"})
        self.assertTrue(all(item["reason"] for item in found["missing"]))
        self.assertIn("* cpu:0", self.kiln("devices")[0])
        self.assertIn("cpu:0", self.kiln("devices", KILN_DEVICE="opencl:99")[0])

    def test_clearing_the_cache_spares_other_files(self) -> None:
        self.kiln("run @collatz")
        (self.folder / "cache/notes.kernel").write_text("mine")
        self.assertEqual(self.data("cache info")["entries"], 1)
        self.assertEqual(self.data("cache clear")["removed"], 1)
        self.assertEqual([path.name for path in (self.folder / "cache").iterdir()], ["notes.kernel"])


class Run(CommandTest):
    def test_files_in_and_out_on_every_device(self) -> None:
        for device in self.device_ids():
            for fusion in ("", "--no-fuse"):
                self.kiln(f"run -i x.npy -i w.npy scale.kir -o y.npy -o rows.npy --device {device} {fusion}")
                self.assertEqual(self.load("y.npy"), [11, 201, 31, 401])
                self.assertEqual(self.load("rows.npy"), [212, 432])
                (self.folder / "y.npy").unlink()

    def test_an_archive_stands_for_all_inputs_or_all_outputs(self) -> None:
        for name, keys in {"named.npz": ("x", "w"), "numbered.npz": ("arr_0", "arr_1"), "bad.npz": ("x", "v")}.items():
            with zipfile.ZipFile(self.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(self.folder / "w.npy", f"{keys[1]}.npy")
                archive.write(self.folder / "x.npy", f"{keys[0]}.npy")
        for name in ("named", "numbered"):
            self.kiln(f"run scale.kir -i {name}.npz -o out.npz")
            with zipfile.ZipFile(self.folder / "out.npz") as archive:
                self.assertEqual(archive.namelist(), ["rows.npy", "y.npy"])
                archive.extractall(self.folder / name)
            self.assertEqual(self.load(f"{name}/rows.npy"), [212, 432])
        self.kiln("run scale.kir -i named.npz -o out.safetensors")
        negate = "kir 1\n%rows: f32[2] = input(0)\n%z = neg(%rows)\noutput %z\n"
        self.assertEqual(self.data("run - -i out.safetensors", negate)["outputs"][0]["values"], [-212, -432])
        self.assertIn("no tensor named 'w'", self.error(1, "run scale.kir -i bad.npz"))
        self.assertIn("alone", self.error(1, "run scale.kir -i named.npz -i w.npy"))

    def test_the_kept_file_of_version_1_has_its_values(self) -> None:
        self.save("x.npy", "<f4", (2, 3), [10, 30, 20, 0, 40, 5])
        self.save("rows.npy", "<i4", (2,), [-1, 0])
        runnable = re.sub(r".* = external\(.*\n", "", (KEPT / "version1.kir").read_text())
        outputs = self.data("run - -i x.npy -i rows.npy", runnable)["outputs"]
        for output, line in zip(outputs, (KEPT / "version1.values").read_text().splitlines(), strict=True):
            for found, wanted in zip(output["values"], line.split()[1:], strict=True):
                self.assertTrue(math.isclose(found, json.loads(wanted), rel_tol=1e-6), f"{line}: {found}")

    def test_the_environment_turns_fusion_off(self) -> None:
        for fuse, launches in (("1", 1), ("0", 3)):
            log = self.kiln("run scale.kir -i x.npy -i w.npy", KILN_DEBUG="1", KILN_FUSE=fuse)[1]
            self.assertEqual(log.count("launch "), launches, log)

    def test_the_number_of_threads_changes_no_bit(self) -> None:
        results = {self.kiln("run - --json", text=LONG_SUMS, OMP_NUM_THREADS=count)[0] for count in "137"}
        self.assertEqual(len(results), 1)

    def test_results_are_printed_without_files(self) -> None:
        self.assertIn("%rows: f32[2]\n[212. 432.]", self.kiln("run - -i x.npy -i w.npy", text=SCALE)[0])
        self.assertEqual(self.data("run @collatz")["outputs"][0]["values"][26], 111)

    def test_a_tensor_goes_through_a_pipe(self) -> None:
        piped = (self.folder / "x.npy").read_bytes()
        for _ in range(2):
            line = [KILN, "run", "scale.kir", "-i", "-", "-i", "w.npy", "-o", "-", "-o", "/dev/null"]
            piped = subprocess.check_output(line, input=piped, cwd=self.folder, env=self.environment)
        (self.folder / "y.npy").write_bytes(piped)
        self.assertEqual(self.load("y.npy"), [111, 20101, 311, 40101])
        self.assertIn("standard input", self.error(1, "run scale.kir -i - -i w.npy"))
        self.assertIn("standard input", self.error(2, "run - -i - -i w.npy", SCALE))

    def test_json_holds_infinities(self) -> None:
        self.save("w.npy", "<f4", (2,), [math.inf, math.nan])
        self.assertEqual(self.data("run scale.kir -i x.npy -i w.npy")["outputs"][0]["values"][:2], ["inf", "nan"])

    def test_input_numbers_may_have_gaps(self) -> None:
        program = "kir 1\n%w: f32[2] = input(1)\noutput %w"
        for inputs in ("-i w.npy", "-i x.npy -i w.npy"):
            self.assertEqual(self.data(f"run - {inputs}", program)["outputs"][0]["values"], [10, 100])

    def test_wrong_files_are_named(self) -> None:
        self.assertIn("takes 2 inputs (%x: f32[2, 2], %w: f32[2])", self.error(1, "run scale.kir -i x.npy"))
        self.assertIn("'w.npy' holds f32[2], but input 0", self.error(1, "run scale.kir -i w.npy -i x.npy"))
        start = "run scale.kir -i x.npy -i w.npy -o y.npy"
        self.assertIn("2 outputs", self.error(1, start))
        self.assertIn("twice", self.error(1, f"{start} -o ./y.npy"))
        self.assertIn("absent/z.npy", self.error(1, f"{start} -o absent/z.npy"))
        self.assertFalse((self.folder / "y.npy").exists())

    def test_a_bad_index_writes_no_file(self) -> None:
        self.save("keys.npy", "<i4", (2,), [0, 7])
        self.assertIn("7", self.error(1, "run - -i w.npy -i keys.npy -o a.npy -o b.npy", GATHER))
        self.assertFalse((self.folder / "a.npy").exists())


class Look(CommandTest):
    def test_every_stage_for_every_target(self) -> None:
        for target, word in (("cpu", "define void"), ("cuda", "__global__"), ("opencl", "__kernel")):
            self.assertIn(word, self.kiln(f"dump @softmax --stage source --target {target}")[0])
            for stage in ("graph", "optimized", "fused", "kernel", "dot"):
                self.assertIn("exp", self.data(f"dump @softmax --stage {stage} --target {target}")["text"])
        self.assertIn("kiln_row", self.kiln("dump @softmax --stage assembly")[0])
        self.assertIn("no assembly", self.error(1, "dump @softmax --stage assembly --target opencl"))

    def test_ptx_needs_no_gpu(self) -> None:
        done = subprocess.run([KILN, "dump", EXAMPLES / "heat.kir", "--stage", "ptx"], capture_output=True, text=True)
        if "NVRTC" in done.stderr and "did not compile" not in done.stderr:
            self.skipTest(done.stderr)
        self.assertIn(".entry", done.stdout)

    def test_the_graph_after_a_pass(self) -> None:
        program = "kir 1\n%x: f32[4] = input(0)\n%a = exp(%x)\n%b = exp(%x)\n%c = add(%a, %b)\noutput %c"
        self.assertEqual(self.kiln("dump - --after views", text=program)[0].count("exp("), 2)
        self.assertEqual(self.kiln("dump - --after cse", text=program)[0].count("exp("), 1)
        self.assertIn("dead-code", self.error(1, "dump - --after nope", program))

    def test_every_boundary_of_the_examples_has_a_reason(self) -> None:
        counts = {"collatz": 1, "heat": 1, "lookup": 2, "softmax": 1, "standardize": 2}
        self.assertEqual(sorted(path.stem for path in EXAMPLES.iterdir()), sorted(counts))
        for name, count in counts.items():
            for target in ("cpu", "cuda", "opencl"):
                kernels = self.data(f"explain @{name} --target {target}")["kernels"]
                self.assertEqual(len(kernels), count, f"{name} for {target}")
                self.assertTrue(all(kernel["steps"] for kernel in kernels))
                for stored in (item for kernel in kernels for item in kernel["writes"]):
                    self.assertTrue(stored["result"] or stored["reason"]["advice"])

    def test_the_reasons_are_the_right_ones(self) -> None:
        for line, reason in (
            ("@lookup", "own_kernels"),
            ("@standardize", "idle_device"),
            ("@softmax --no-fuse", "fusion_off"),
        ):
            first = self.data(f"explain {line} --target cuda")["kernels"][0]
            self.assertEqual(first["writes"][0]["reason"]["id"], reason)

    def test_a_packed_operand_is_a_copied_view(self) -> None:
        program = "kir 1\n%a: f32[512, 512] = input(0)\n%y = matmul(%a, %a)\noutput %y"
        first = self.data("explain - --target avx512", program)["kernels"][0]
        self.assertEqual(first["writes"][0]["reason"]["id"], "copied_view")

    def test_labels_stay_text_in_json(self) -> None:
        kernel = self.data("explain -", AWKWARD)["kernels"][0]
        self.assertEqual(kernel["reads"][0]["label"], 'a"b\\')
        self.assertEqual(kernel["writes"][0]["value"]["label"], "}\n<b>&amp;\\N é\ufffd\0")

    @unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
    def test_graphviz_draws_a_box_for_each_kernel_and_labels_as_text(self) -> None:
        def draw(line: str, text: str = "") -> str:
            graph = self.kiln(f"dump {line} --stage dot", text=text)[0]
            done = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, encoding="utf-8", check=True)
            self.assertEqual(done.stderr, "")
            return done.stdout

        self.assertEqual(draw("@softmax --no-fuse").count('class="cluster"'), 5)
        shown = list(ElementTree.fromstring(draw("-", AWKWARD)).itertext())
        self.assertIn(r'%"}\x0a<b>&amp;\\N é\xff\x00"', shown)
        self.assertIn("x...", draw("-", AWKWARD.replace("é", "x" * 100_000)))


class Measure(CommandTest):
    def test_bench_counts_kernels_and_bytes(self) -> None:
        program = "kir 1\n%x: f32[65536] = input(0)\n%a = exp(%x)\n%b = sqrt(%a)\n%c = neg(%b)\noutput %c"
        found = self.data("bench - --seconds 0 --samples 2", program)
        tensor = 4 * 65536
        for side, kernels in (("fused", 1), ("unfused", 3)):
            self.assertEqual((found[side]["kernels"], found[side]["kernels_compiled"]), (kernels, kernels))
            self.assertEqual(found[side]["bytes_moved"], 2 * kernels * tensor)
        self.assertEqual((found["fused"]["peak_bytes"], found["max_difference"]), (tensor, 0))

    def test_bench_draws_indices_that_are_in_range(self) -> None:
        self.assertIn("speed-up", self.kiln("bench - --seconds 0 --samples 1", text=GATHER)[0])

    def test_each_debug_level_adds_to_the_last(self) -> None:
        marks = ["launch ", "its kernels", "their IR", "define void"]
        for level in range(5):
            log = self.kiln("run @collatz", KILN_DEBUG=str(level))[1]
            self.assertEqual([mark for mark in marks if mark in log], marks[:level])

    def test_the_log_says_why_it_planned_again(self) -> None:
        log = self.kiln("bench scale.kir -i x.npy -i w.npy --seconds 0 --samples 1", KILN_DEBUG="1")[1]
        self.assertEqual(
            re.findall(r"planning 6 operations for cpu:0: (.*)", log), ["they are new", "fusion is now off"]
        )

    def test_the_trace_has_each_kind_of_event_on_every_device(self) -> None:
        for device in self.device_ids():
            self.kiln(f"run scale.kir -i x.npy -i w.npy --no-fuse --device {device}", KILN_TRACE="trace.json")
            events = strict_json((self.folder / "trace.json").read_text())["traceEvents"]
            spans = [event for event in events if event["ph"] == "X"]
            self.assertLessEqual({"pass", "plan", "compile", "transfer"}, {span["cat"] for span in spans})
            kernels = [span for span in spans if span["cat"] == "kernel"]
            self.assertEqual([kernel["args"]["device"] for kernel in kernels], [device] * 3)
            self.assertEqual(kernels, sorted(kernels, key=lambda kernel: kernel["ts"]))

    def test_a_trace_that_cannot_be_written_loses_no_result(self) -> None:
        output, errors = self.kiln("run @collatz", KILN_TRACE="absent/trace.json")
        self.assertIn("111", output)
        self.assertEqual(errors.count("KILN_TRACE"), 1)

    def test_perf_is_told_the_names_of_kernels(self) -> None:
        self.kiln("run @collatz", KILN_PERF_MAP="1", KILN_TRACE="%p.json")
        symbols = Path(f"/tmp/perf-{next(self.folder.glob('*.json')).stem}.map")
        self.addCleanup(symbols.unlink)
        self.assertRegex(symbols.read_text(), r"(?m)^[0-9a-f]+ [1-9a-f][0-9a-f]* kiln_\w*loop\w*$")


if __name__ == "__main__":
    unittest.main()

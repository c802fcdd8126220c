"""Opens bpte's ETDumps in ExecuTorch's own Inspector.

Usage: inspector_test.py BPTE. Set BPTE_EXECUTORCH_PYTHON to a Python that has executorch==1.6.0.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
SKIPPED = 77


class InspectorTest(unittest.TestCase):
    def inspect(self, name, *flags, status=0):
        from executorch.devtools import Inspector

        bundle = TESTS / f"{name}.bpte"
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run = subprocess.run([BPTE, "run", bundle, "--etdump", folder, *flags], capture_output=True, text=True)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        record, buffer = bundle.with_suffix(".etrecord"), folder / f"{bundle.stem}.forward.debug.bin"
        inspector = Inspector(
            etdump_path=str(folder / f"{bundle.stem}.forward.etdp"),
            etrecord=str(record) if record.exists() else None,
            debug_buffer_path=str(buffer) if buffer.exists() else None,
        )
        self.assertGreater(len(inspector.to_dataframe()), 0)
        return inspector

    def events(self, inspector, case=0):
        blocks = (b for b in inspector.event_blocks if b.name == "Execute" and b.bundled_input_index == case)
        return {event.name: event for event in next(blocks).events}

    def test_events_map_to_nodes_and_repeats_merge(self):
        inspector = self.inspect("profiling/network", "--repeat", "3")
        self.assertEqual([b.bundled_input_index for b in inspector.event_blocks], [-1, 0, 1])
        events = self.events(inspector)
        cumsum = events["native_call_cumsum.out"]
        self.assertEqual(len(cumsum.perf_data.raw), 3)
        self.assertIn("x.cumsum(-1)", str(cumsum.stack_traces))
        self.assertIn("native_call_convolution.out + _native_batch_norm_legit_no_training.out + relu.out", events)
        self.assertEqual(events["fused:relu.out"].op_types, ["aten.relu.default"])

    def test_delegate_events_are_kept(self):
        inspector = self.inspect("profiling/network_xnnpack", "--repeat", "2", "--dump-intermediates")
        events = self.events(inspector)
        inside = [event for event in events.values() if event.is_delegated_op]
        self.assertEqual(sum("Conv2d" in event.name for event in inside), 2)
        self.assertEqual({event.delegate_backend_name for event in inside}, {"XnnpackBackend"})
        self.assertEqual([list(t.shape) for t in events["DELEGATE_CALL"].debug_data], [[1, 3, 8, 8], [1, 4, 6, 6]])
        summed = events["DELEGATE_CALL"].debug_data[-1].cumsum(-1)
        self.assertTrue(events["native_call_cumsum.out"].debug_data[0].allclose(summed, atol=1e-5))

    def test_gpu_dispatches_are_kept(self):
        events = self.events(self.inspect("profiling/network_vulkan", "--repeat", "2")).values()
        inside = [event for event in events if event.is_delegated_op]
        self.assertEqual({event.delegate_backend_name for event in inside}, {"VulkanBackend"})
        self.assertEqual([event.delegate_debug_identifier for event in inside if event.name.isdigit()], [0, 1])

    def test_nan_and_narrow_floats_survive_cases_and_repeats(self):
        for flag in ("--dump-outputs", "--dump-intermediates"):
            inspector = self.inspect("profiling/awkward", "--repeat", "3", flag)
            outputs = [block.run_output[0] for block in inspector.event_blocks if block.run_output]
            self.assertEqual([t.isnan().tolist() for t in outputs], [[False, True, False], [True, False, False]])
        events = self.events(inspector)
        self.assertEqual(str(events["native_call_mul.out"].debug_data[0].dtype), "torch.float16")
        self.assertEqual(events["native_call_mul.out"].debug_data[0][::2].tolist(), [4, 1])
        self.assertEqual(events["native_call_exp.out"].debug_data[0][0].item(), 54.5)

    def test_each_try_at_a_case_stays_apart(self):
        inspector = self.inspect("bundles/state_fresh", "--dump-intermediates", "--repeat", "2")
        self.assertIn("Execute, try 3", {block.name for block in inspector.event_blocks})

    def test_loops_and_failures(self):
        self.assertIn("JF_CALL", self.events(self.inspect("runtime_bundles/map", "--dump-intermediates")))
        failed = self.inspect("bundles/bad_index", "--dump-outputs", status=1)
        self.assertIn("native_call_embedding.out", self.events(failed, case=1))


if __name__ == "__main__":
    if python := os.environ.pop("BPTE_EXECUTORCH_PYTHON", None):
        os.execvp(python, [python, "-B", *sys.argv])
    if importlib.util.find_spec("executorch") is None:
        print("skipped: this Python has no executorch; name one that has in BPTE_EXECUTORCH_PYTHON")
        sys.exit(SKIPPED)
    BPTE = sys.argv.pop(1)
    unittest.main(warnings="ignore")

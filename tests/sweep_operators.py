"""Holds the operator table against eager PyTorch, on OpInfo's samples. Needs executorch==1.6.0 and expecttest.

    sweep_operators.py OUT [--per-dtype N] [--operators GLOB] && build/bpte run OUT

It records each ATen call that the samples make and writes one bundle for each operator in docs/operators.md, with a
method for each call. That reaches the operators that the exporter usually decomposes, at thousands of calls a minute.
"""

import argparse
import collections
import contextlib
import fnmatch
import random
import re
import warnings
from pathlib import Path

import torch
from executorch.devtools.bundled_program import schema as bundle
from executorch.devtools.bundled_program.serialize import _bundled_program_schema_to_flatbuffer
from executorch.exir import schema
from executorch.exir._serialize._program import PTEFile, serialize_pte_binary
from executorch.exir.tensor import scalar_type_enum
from torch._C import DispatchKey
from torch.testing import make_tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64"]
# Their results are random or uninitialised.
UNCHECKABLE = re.compile("rand|empty|dropout")
COMPOSITE = DispatchKey.CompositeImplicitAutograd
ENUMS = {torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2, torch.channels_last_3d: 3}


def table_operators():
    """The table's ATen rows, by the name of their functional form."""
    rows = collections.defaultdict(list)
    text = (Path(__file__).parent.parent / "docs/operators.md").read_text()
    for name, overload in re.findall(r"`aten::(\w+)\.(\w+)`", text):
        row = getattr(getattr(torch.ops.aten, name), overload)._schema
        if any(argument.is_out for argument in row.arguments):
            rows[name].append(row)
    return rows


def parameters(row):
    return [a for a in row.arguments if not a.is_out]


def find_row(rows, called):
    name = called.name.removeprefix("aten::")
    ignored = {"layout", "device", "pin_memory", "memory_format", "dtype"}
    essential = lambda row: [(a.name, str(a.type)) for a in parameters(row) if a.name not in ignored]  # noqa: E731
    return next(
        (row for row in rows.get(name, []) + rows.get(f"{name}_copy", []) if essential(row) == essential(called)), None
    )


def snapshot(tree):
    return tree_map_only(torch.Tensor, lambda t: t.resolve_conj().resolve_neg().clone(), tree)


def is_plain(tensor, most):
    return (
        tensor.layout == torch.strided and tensor.numel() <= most and str(tensor.dtype)[6:] in DTYPES + ["complex128"]
    )


class Recorder(TorchDispatchMode):
    """Keeps a uniform sample of the calls of each operator in each dtype."""

    def __init__(self, options):
        super().__init__()
        self.options, self.rows, self.found = options, table_operators(), {}
        self.calls, self.seen = collections.defaultdict(dict), collections.Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function not in self.found:
            row = find_row(self.rows, function._schema)
            wanted = row and fnmatch.fnmatch(row.name[6:], self.options.operators) and not UNCHECKABLE.search(row.name)
            self.found[function] = row if wanted else None
        if self.found[function]:
            self.record(self.found[function], function, args, kwargs)
        if not function.has_kernel_for_dispatch_key(COMPOSITE) or function.has_kernel_for_dispatch_key(DispatchKey.CPU):
            return function(*args, **kwargs)
        with self:
            return function._op_dk(COMPOSITE, *args, **kwargs)

    def record(self, row, function, args, kwargs):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        leaves = tree_leaves((args, kwargs))
        if not all(is_plain(t, self.options.elements) for t in tensors) or any(
            isinstance(x, complex) or (isinstance(x, float) and x != x) for x in leaves
        ):
            return
        key = (row.name, row.overload_name, tensors[0].dtype if tensors else kwargs.get("dtype"))
        self.seen[key] += 1
        slot = random.randrange(self.seen[key]) if self.seen[key] > self.options.per_dtype else None
        if slot is not None and slot >= self.options.per_dtype:
            return
        args, kwargs = tree_map_only(torch.Tensor, lambda t: t.contiguous(), snapshot((args, kwargs)))
        given = (
            {a.name: a.default_value for a in parameters(row)}
            | dict(zip((a.name for a in function._schema.arguments), args, strict=False))
            | kwargs
        )
        results = snapshot(tree_leaves(function(*snapshot(args), **snapshot(kwargs))))
        if results and all(isinstance(t, torch.Tensor) and is_plain(t, self.options.elements) for t in results):
            call = (row, [given[a.name] for a in parameters(row)], results)
            self.calls[key][self.seen[key] - 1 if slot is None else slot] = call


def calls_that_opinfo_lacks(dtype):
    def new(*shape):
        return make_tensor(shape, dtype=dtype, device="cpu", exclude_zero=True)

    aten, x, image = torch.ops.aten, new(3, 5), new(2, 4, 3, 4)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "fmod", "remainder", "gt", "ge", "lt", "le", "eq", "ne"):
        yield from ((getattr(aten, name).Scalar, x, number) for number in (3, -2, 0.1))
    yield from (
        (shift.Tensor_Scalar, x, n) for shift in (aten.bitwise_left_shift, aten.bitwise_right_shift) for n in (2, 40)
    )
    yield from ((aten.div.Scalar_mode, x, -2, {"rounding_mode": mode}) for mode in ("floor", "trunc", None))
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift", "remainder"):
        yield getattr(aten, name).Scalar_Tensor, 77, x
    for shift in (aten.__lshift__, aten.__rshift__):
        yield from ((shift.Scalar, x, 3), (shift.Tensor, x, new(5)))
    yield aten.pow.Scalar, 2, x
    yield aten.bucketize.Scalar, 2, new(6).float().sort().values.to(dtype)
    yield aten.copy.default, x, new(5).float()
    yield aten.fill.Tensor, x, new()
    yield aten.slice_scatter.default, x, new(3, 2), 1, -4, None, 2
    yield aten.embedding_renorm.default, x, torch.tensor([2, 0, 2]), 1.5, 2.0
    yield (
        aten._native_batch_norm_legit_no_training.default,
        image,
        new(4),
        None,
        new(4),
        new(4).float().abs().to(dtype),
        0.1,
        1e-3,
    )
    yield from (
        (aten._upsample_bicubic2d_aa.default, image, size, corners)
        for size in ([2, 3], [4, 2])
        for corners in (False, True)
    )
    for transposed, weights, size in ((False, new(2, 2, 2, 2), (2, 2, 2, 3)), (True, new(4, 1, 2, 2), (2, 2, 4, 5))):
        yield (
            aten.convolution_backward.default,
            new(*size),
            image,
            weights,
            [2],
            [2, 1],
            [1, 0],
            [1, 1],
            transposed,
            [0, 0],
            2,
            [True] * 3,
        )


def opinfo_calls(dtype):
    for info in op_db:
        if re.match("linalg|special|sparse|_?masked[.]|jiterator|signal|torch[.]ops|.*lowrank", info.name):
            continue
        state = random.getstate()  # OpInfo seeds the generators as it makes each sample.
        samples = list(info.sample_inputs("cpu", dtype)) if info.supports_dtype(dtype, "cpu") else []
        random.setstate(state)
        for sample in random.sample(samples, min(len(samples), 40)):
            yield info.op, sample.input, *sample.args, sample.kwargs


def bundled(tensor):
    data = (
        torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.flatten()).view(torch.uint8).numpy().tobytes()
        if tensor.numel()
        else b""
    )
    return bundle.Value(
        bundle.Tensor(scalar_type_enum(tensor.dtype), list(tensor.shape), data, list(range(tensor.dim())))
    )


def method(name, row, arguments, results):
    """One instruction on unplanned tensors, a third of them with their dimensions in a random order."""
    values, inputs, given = [], [], []

    def add(value):
        values.append(schema.EValue(value))
        return len(values) - 1

    def slot(tensor):
        order = list(range(tensor.dim()))
        if random.random() < 1 / 3 and "as_strided" not in row.name:
            random.shuffle(order)
        return add(schema.Tensor(scalar_type_enum(tensor.dtype), 0, list(tensor.shape), order, False, 0, 0, None, 0))

    def argument(value, kind):
        if value is None:
            return add(schema.Null())
        if "List[" in kind:
            items = list(value) if isinstance(value, list | tuple) else [value]
            if "float" in kind or "bool" in kind:
                return add(schema.DoubleList(items) if "float" in kind else schema.BoolList(items))
            slots = [argument(item, "Tensor" if "Tensor" in kind else "int") for item in items]
            return add(schema.OptionalTensorList(slots) if "Tensor" in kind else schema.IntList(slots))
        if "Tensor" in kind:
            given.append(
                value
                if isinstance(value, torch.Tensor)
                else torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
            )
            inputs.append(slot(given[-1]))
            return inputs[-1]
        if isinstance(value, torch.dtype | torch.memory_format):
            value = int(scalar_type_enum(value)) if isinstance(value, torch.dtype) else ENUMS[value]
        return add({bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}[type(value)](value))

    slots = [argument(value, str(a.type)) for value, a in zip(arguments, parameters(row), strict=True)]
    outputs = [slot(result) for result in results]
    returned = (
        add(schema.TensorList(outputs)) if len(outputs) > 1 or "List" in str(row.arguments[-1].type) else outputs[0]
    )
    slots += [returned] * 2 if "List" in str(row.arguments[-1].type) else [*outputs, returned]
    chain = schema.Chain([], [], [schema.Instruction(schema.KernelCall(0, slots))], None)
    plan = schema.ExecutionPlan(
        name,
        schema.ContainerMetadata("", ""),
        values,
        inputs,
        outputs,
        [chain],
        [schema.Operator(row.name, row.overload_name)],
        [],
        [0],
    )
    return plan, bundle.BundledMethodTestSuite(
        name, [bundle.BundledMethodTestCase(list(map(bundled, given)), list(map(bundled, results)))]
    )


def write(path, calls):
    plans, suites = zip(
        *(method(f"{i:03}_{str(dtype)[6:]}", *call) for i, (dtype, call) in enumerate(calls)), strict=True
    )
    program = schema.Program(0, list(plans), [], [], [], schema.SubsegmentOffsets(0, []))
    pte = bytes(serialize_pte_binary(PTEFile(program)))
    path.write_bytes(_bundled_program_schema_to_flatbuffer(bundle.BundledProgram(2, list(suites), pte)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--per-dtype", type=int, default=20, help="calls kept for each operator and dtype")
    parser.add_argument("--elements", type=int, default=5000, help="the largest tensor kept")
    parser.add_argument("--operators", default="*")
    parser.add_argument("--dtypes", nargs="+", default=DTYPES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    random.seed(options.seed)
    recorder = Recorder(options)
    for dtype in (getattr(torch, name) for name in options.dtypes):
        for function, *args in (*opinfo_calls(dtype), *calls_that_opinfo_lacks(dtype)):
            kwargs = args.pop() if isinstance(args[-1], dict) else {}
            with torch.inference_mode(), recorder, contextlib.suppress(RuntimeError):
                function(*args, **kwargs)

    by_operator = collections.defaultdict(list)
    for (name, overload, dtype), calls in recorder.calls.items():
        by_operator[f"{name[6:]}.{overload}"] += [(dtype, call) for call in calls.values()]
    options.out.mkdir(parents=True, exist_ok=True)
    for name, calls in by_operator.items():
        write(options.out / f"{name}.bpte", calls)
    print(f"{sum(map(len, by_operator.values()))} calls of {len(by_operator)} operators")


if __name__ == "__main__":
    main()

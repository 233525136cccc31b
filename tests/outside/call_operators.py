"""Calls the operators that torch_test.lua has written into the working folder. An argument names the class to run."""
import builtins
import contextlib
import ctypes
import dis
import importlib
import os
import pathlib
import subprocess
import types
import unittest
from unittest import mock

import torch
from torch.testing import assert_close


def whole_numbers(*shape):
    return torch.randint(-4, 5, shape).float()


def mixed_inputs(rows):
    return [whole_numbers(rows, 8), whole_numbers(8), 0.5, -3, whole_numbers(rows)]


def mixed_answers(x, w, shift, step, total):
    y = torch.cat([x * w * w.flip(0) + shift, torch.ones(1, 8)]).bfloat16()
    return y, torch.tensor(step + len(x)), total + x[:, 0]


def global_names(code):
    names = {each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return names.union(*[global_names(each) for each in code.co_consts if isinstance(each, types.CodeType)])


class Case(unittest.TestCase):
    def refuses(self, kind, words, function, *arguments):
        with self.assertRaises(kind) as caught:
            function(*arguments)
        self.assertIn(words, str(caught.exception))


class OnCpu(Case):
    def setUp(self):
        self.mixed, self.matmul = importlib.import_module("mixed_op"), importlib.import_module("matmul_op")

    def test_sizes_scalars_inout_and_several_outputs(self):
        for rows in (0, 2, 4096):
            inputs = mixed_inputs(rows)
            wanted = mixed_answers(*inputs)
            assert_close((*self.mixed.mixed(*inputs), inputs[4]), wanted, rtol=0, atol=0)

    def test_every_type(self):
        dtypes = [torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32,
                  torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2]
        scalars = [-128, -32768, -2**31, -2**63, 255, 65535, 2**32 - 1, -0.1, -0.1, 0.1, 0.1, 1e9, -1e9]
        arguments = [each for dtype, scalar in zip(dtypes, scalars) for each in (torch.arange(3).to(dtype), scalar)]
        module = importlib.import_module("types_op")
        for output, dtype, scalar in zip(module.types(*arguments), dtypes, [*scalars[:-2], 448, -57344]):
            self.assertEqual((output.dtype, output.tolist()),
                             (dtype, torch.tensor([0, 2, 4, scalar], dtype=dtype).tolist()))
        torch.library.opcheck(module.operator, arguments, test_utils="test_faketensor")

    def test_two_kernels_of_one_name(self):
        small = importlib.import_module("small_matmul_op")
        a, b = whole_numbers(6, 5), whole_numbers(5, 4)
        assert_close(small.matmul(torch.eye(2), torch.eye(2)), torch.eye(2))
        assert_close(self.matmul.matmul(A=a, B=b), a @ b)

    def test_no_input_tensor(self):
        module = importlib.import_module("count_op")
        self.assertEqual(module.user_count(3, torch.device("cpu")).tolist(), [0, 1, 2])
        torch.library.opcheck(module.operator, (3, torch.device("cpu")))

    def test_sizes_are_solved_for_and_names_stay_names(self):
        module = importlib.import_module("pairs_op")
        target = torch.zeros(5)
        self.assertIsNone(module.len_(operator_=torch.arange(7.0), torch=target))
        self.assertEqual(target.tolist(), [0, 0, 1, 3, 5])
        torch.library.opcheck(module.operator, (torch.arange(7.0), target))
        self.refuses(ValueError, "operator must have the shape [5] at T=2, S=3, and has [6]", module.len_,
                     torch.zeros(6), target)
        self.assertEqual(importlib.import_module("awkward").TEXT, pathlib.Path("awkward.txt").read_bytes().decode())
        names = global_names(compile(pathlib.Path("mixed_op.py").read_text(), "mixed_op.py", "exec"))
        names = {name for name in names if name[0] != "_" and (hasattr(builtins, name) or hasattr(self.mixed, name))}
        pathlib.Path("globals.txt").write_text(" ".join(names))

    def test_opcheck(self):
        torch.library.opcheck(self.mixed.operator, mixed_inputs(6))
        torch.library.opcheck(self.matmul.operator, (whole_numbers(6, 5), whole_numbers(5, 4)))

    def test_export_and_a_derivative_of_ones_own(self):
        small = importlib.import_module("small_matmul_op")

        class Square(torch.nn.Module):
            def forward(self, a):
                return small.matmul(a, a)

        a = whole_numbers(2, 2)
        assert_close(torch.export.export(Square(), (a,)).module()(a), a @ a)
        small.operator.register_autograd(lambda _, gradient: (2 * gradient, None))
        small.matmul(a.requires_grad_(), torch.eye(2)).sum().backward()
        assert_close(a.grad, torch.full((2, 2), 2.0))

    def test_compile(self):
        # Finding out which vector instructions work would take Inductor longer than all the rest.
        with torch._inductor.config.patch({"cpp.vec_isa_ok": False}):
            product = torch.compile(self.matmul.matmul, fullgraph=True)
            a, b = whole_numbers(6, 5), whole_numbers(5, 4)
            assert_close(product(a, b), a @ b)
            mixed = torch.compile(lambda x, w, total: self.mixed.mixed(x, w, 0.5, -3, total), fullgraph=True,
                                  dynamic=True)
            for rows in (6, 10, 100):
                inputs = mixed_inputs(rows)
                wanted = mixed_answers(*inputs)
                with torch.compiler.set_stance("default" if rows == 6 else "fail_on_recompile"):
                    assert_close((*mixed(inputs[0], inputs[1], inputs[4]), inputs[4]), wanted, rtol=0, atol=0)
            self.refuses(Exception, "B must have the shape [5, 4]", product, a, a)
        among_others = torch.compile(lambda a, b: self.matmul.matmul(a + 1, b.t().contiguous()).relu(),
                                     fullgraph=True, backend="aot_eager")
        assert_close(among_others(a, b.t()), ((a + 1) @ b).relu())

    def test_wrong_arguments(self):
        a, b, matmul = whole_numbers(6, 5), whole_numbers(5, 4), self.matmul.matmul
        self.refuses(ValueError, "matmul: B must have the shape [5, 4], and has [4, 5]", matmul, a, b.reshape(4, 5))
        self.refuses(ValueError, "A must have rank 2, and has the shape [30]", matmul, a.flatten(), b)
        self.refuses(TypeError, "A must be torch.float32, and is torch.float64", matmul, a.double(), b)
        self.refuses(ValueError, "B must be contiguous, and has the strides [1, 5]", matmul, a, torch.ones(4, 5).t())
        self.refuses(ValueError, "A must be contiguous", matmul, torch.ones(1, 5).expand(6, 5), b)
        self.refuses(ValueError, "B is on meta, and the first tensor is on cpu", matmul, a, b.to("meta"))
        self.refuses(TypeError, "B must be a dense tensor", matmul, a, None)
        self.refuses(Exception, "matmul", matmul, a.to_sparse(), b)
        self.assertEqual(matmul(a.to("meta"), b.to("meta")).shape, (6, 4))
        with torch._subclasses.FakeTensorMode():
            self.refuses(ValueError, "matmul has no loop bound to the GPU, so it runs only on the CPU", matmul,
                         torch.empty(6, 5, device="cuda"), torch.empty(5, 4, device="cuda"))
        for rows in (3, 4098):
            self.refuses(ValueError, f"the size T must be from 0 to 4096 and a multiple of 2, and is {rows}",
                         self.mixed.mixed, *mixed_inputs(rows))
        x, w, _, _, total = mixed_inputs(4)
        self.refuses(ValueError, "Total must have the shape [4] at T=4, and has [2]", self.mixed.mixed,
                     x, w, 0, 0, total[:2])
        self.refuses(ValueError, "self must be from -128 to 127, and is 128", self.mixed.mixed, x, w, 0, 128, total)
        self.refuses(ValueError, "Total is written, and must not share memory with X", self.mixed.mixed,
                     x, w, 0, 0, x[1, 2:6])

    def test_building(self):
        kernel = importlib.import_module("small_matmul_op")._KERNEL

        def build(**environment):
            kernel.libraries.clear()
            with mock.patch.dict(os.environ, environment), mock.patch("subprocess.run", wraps=subprocess.run) as run:
                assert_close(kernel.run(torch.eye(2), torch.eye(2)), torch.eye(2))
            return sum("-shared" in call.args[0] for call in run.call_args_list)

        cache = os.path.abspath("another cache")
        self.assertEqual([build(XDG_CACHE_HOME=cache), build(XDG_CACHE_HOME=cache)], [1, 0])
        self.assertEqual(build(XDG_CACHE_HOME=os.path.abspath("awkward.txt")), 1)
        self.refuses(RuntimeError, "cannot run the compiler no-such-cc", lambda: build(CC="no-such-cc"))
        self.refuses(RuntimeError, "no-such-header", lambda: build(CC="cc -include no-such-header.h"))


class MockCudaTensor(torch.Tensor):
    """A CPU tensor that claims to be at an address on a GPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    device = torch.device("cuda:0")

    def data_ptr(self):
        return self.address


@contextlib.contextmanager
def mock_cuda(upload, stream, capability=(9, 0)):
    """Takes the place of what an operator asks of torch.cuda, which a build for the CPU lacks."""
    empty = torch.empty
    with mock.patch("torch.empty", lambda shape, dtype, device: upload(empty(shape, dtype=dtype))), \
            mock.patch.multiple("torch.cuda", get_device_capability=lambda device: capability,
                                device=contextlib.nullcontext,
                                current_stream=lambda device: types.SimpleNamespace(cuda_stream=stream)):
        yield


def placed(tensor, address):
    tensor = torch.Tensor._make_subclass(MockCudaTensor, tensor)
    tensor.address = address
    return tensor


class OnSoftgpu(Case):
    def setUp(self):
        self.runtime = ctypes.CDLL(os.path.abspath("libstand_in.so"))

    def copy(self, to, source, length):
        self.assertEqual(self.runtime.cudaMemcpy(ctypes.c_void_p(to), ctypes.c_void_p(source),
                                                 ctypes.c_size_t(length)), 0)

    def upload(self, tensor):
        pointer = ctypes.c_void_p(0)
        if tensor.numel():
            self.assertEqual(self.runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(tensor.nbytes)), 0)
            self.copy(pointer.value, tensor.data_ptr(), tensor.nbytes)
        return placed(tensor, pointer.value or 0)

    def download(self, tensor):
        result = torch.zeros(tensor.shape, dtype=tensor.dtype)
        if tensor.numel():
            self.copy(result.data_ptr(), tensor.address, tensor.nbytes)
        return result

    def test_launches(self):
        run, stream = importlib.import_module("mixed_op")._KERNEL.run, ctypes.c_void_p()
        self.assertEqual(self.runtime.cudaStreamCreate(ctypes.byref(stream)), 0)
        for rows in (0, 2, 70):
            inputs = mixed_inputs(rows)
            wanted = mixed_answers(*inputs)
            inputs = [self.upload(each) if isinstance(each, torch.Tensor) else each for each in inputs]
            with mock_cuda(self.upload, stream.value):
                outputs = run(*inputs)
            assert_close([self.download(each) for each in (*outputs, inputs[4])], list(wanted), rtol=0, atol=0)
        self.assertGreater(ctypes.c_int.in_dll(self.runtime, "launch_count").value, 0)
        self.assertEqual(ctypes.c_int.in_dll(self.runtime, "calls_on_default_stream").value, 0)
        with mock_cuda(self.upload, stream.value):
            self.refuses(ValueError, "W is on cpu, and the first tensor is on cuda:0", run,
                         inputs[0], torch.ones(8), *inputs[2:])
            inputs[1].address += 4
            self.refuses(ValueError, "W must be aligned to 16 bytes", run, *inputs)


class WithNoGpu(Case):
    def test_the_real_runtime_library_is_reached(self):
        def upload(tensor):
            return placed(tensor, tensor.data_ptr())

        run = importlib.import_module("hopper_op")._KERNEL.run
        inputs = [upload(torch.zeros(array.shape({}), dtype=array.dtype))
                  for array in run.__self__.arrays if array.role != "out"]
        with mock_cuda(upload, 0, capability=(8, 0)):
            self.refuses(ValueError, "uses instructions that only sm_90 has, and cuda:0 is sm_80", run, *inputs)
        with mock_cuda(upload, 0):
            self.refuses(RuntimeError, "could not be launched on cuda:0: ", run, *inputs)


class TheWayIn(Case):
    def setUp(self):
        self.helper = importlib.import_module("loopwright_torch")

    def there_and_back(self, name, function, inputs, **options):
        self.helper.export_mlir(function, inputs, f"{name}.mlir", **options)
        code = f'open("{name}.mlir"); optimize(); emit("torch", "{name}_op.py")'
        subprocess.run(["loopwright", "run", "-e", code], check=True)
        importlib.invalidate_caches()
        return getattr(importlib.import_module(f"{name}_op"), name)

    def test_a_module_takes_its_weights_as_arguments(self):
        module = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.LayerNorm(16)).eval()
        x = torch.randn(4, 8)
        block = self.there_and_back("block", module, (x,))
        assert_close(block(x, *self.helper.weights(module).values()), module(x).detach(), rtol=1e-4, atol=1e-4)

    def test_attention_in_16_bits_reaches_tensor_cores_whatever_its_mask(self):
        attend = torch.nn.functional.scaled_dot_product_attention
        q, k, v = (torch.randn(1, heads, 24, 64, dtype=torch.float16) for heads in (4, 2, 2))
        mask = torch.rand(24, 24) > 0.5
        mask[3] = False
        for name, function, inputs in [
            ("causal", lambda q, k, v: attend(q, k, v, is_causal=True, enable_gqa=True), (q, k, v)),
            ("masked", lambda q, k, v, mask: attend(q, k, v, mask != 0, scale=0.2), (k, k, v, mask.to(torch.int8))),
        ]:
            operator = self.there_and_back(name, function, inputs)
            assert_close(operator(*inputs), function(*inputs), rtol=4e-3, atol=4e-3)
            self.assertIn("mma", pathlib.Path(f"{name}_op.py").read_text())

    def test_an_interpolation_finds_its_subscripts_in_floating_point(self):
        def enlarge(x):
            return torch.nn.functional.interpolate(x, scale_factor=1.5)

        x = torch.randn(1, 2, 6, 10)
        assert_close(self.there_and_back("enlarge", enlarge, (x,))(x), enlarge(x), rtol=0, atol=0)

    def test_dynamic_shapes_names_a_constant_and_two_results(self):
        constant = torch.randn(8)

        def function(x, size):
            return torch.softmax(x + size * constant, 1), x.sum(1)

        x, rows = torch.randn(4, 8), {0: torch.export.Dim("rows")}
        soft = self.there_and_back("soft", function, (x, x), dynamic_shapes=(rows, rows))
        x, size = torch.randn(37, 8), torch.randn(37, 8)
        assert_close(soft(x=x, size=size), function(x, size))

    def test_mistakes(self):
        x, export = torch.ones(2), self.helper.export_mlir
        self.refuses(TypeError, "must be a tuple of tensors", export, torch.relu, x, "f.mlir")
        self.refuses(TypeError, "must be a tuple of tensors", export, torch.add, (x, 1), "f.mlir")
        self.refuses(ValueError, "letters, digits", lambda: export(torch.relu, (x,), "f.mlir", name="a b"))
        self.assertIn("func.func @f2_b(%arg0", export(torch.relu, (x,), "2-b.mlir"))


if __name__ == "__main__":
    torch.manual_seed(1)
    unittest.main()

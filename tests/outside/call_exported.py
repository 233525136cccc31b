"""Calls the functions of ./cpu.so and ./gpu.so, as ./kernel.h declares them, for exporting_test.lua.

    call_exported.py inputs    writes NAME.npy for each input
    call_exported.py compare   requires the outputs in NAME.cpu.npy and NAME.gpu.npy, and prints what the GPU did
    call_exported.py launch    launches once, and prints the result and the allocations that it left
"""
import ctypes
import re
import sys

import numpy as np

HEADER = open("kernel.h").read()
NAME, DECLARED = re.search(r"int (\w+)_cpu\((.*?)\);", HEADER, re.S).groups()
PARAMETERS = [
    (role, name, np.dtype(f"{kind}{int(bits) // 8}"), tuple(int(n) for n in re.findall(r"\d+", shape)))
    for role, name, kind, bits, shape in re.findall(r"// (\w+) (\w+): ([if])(\d+)(.*)", DECLARED)
]
SCALARS = {"f2": ctypes.c_uint16, "f4": ctypes.c_float, "f8": ctypes.c_double, "i1": ctypes.c_int8,
           "i2": ctypes.c_int16, "i4": ctypes.c_int32, "i8": ctypes.c_int64}


def write_inputs():
    random = np.random.default_rng(1)
    for role, name, dtype, shape in PARAMETERS:
        if role != "out":
            signs = random.choice([-1, 1], shape)
            np.save(name, np.asarray(random.integers(1, 5, shape) * signs, dtype))


def fresh_arrays():
    return [np.zeros(shape, dtype) if role == "out" else np.load(f"{name}.npy")
            for role, name, dtype, shape in PARAMETERS]


def arguments(arrays, pointer_to):
    return [SCALARS[dtype.str[1:]].from_buffer_copy(array.tobytes()) if not shape and "out" not in role
            else pointer_to(array) for (role, _, dtype, shape), array in zip(PARAMETERS, arrays)]


def require_outputs(arrays, device):
    for (role, name, _, _), array in zip(PARAMETERS, arrays):
        if "out" in role:
            wanted = np.load(f"{name}.{device}.npy")
            assert wanted.any() and not np.isnan(wanted).any(), f"{name} shows nothing"
            assert array.tobytes() == wanted.tobytes(), f"{name} differs on the {device}"


class Gpu:
    def __init__(self):
        self.library, self.stream = ctypes.CDLL("./gpu.so"), ctypes.c_void_p()
        assert self.library.cudaStreamCreate(ctypes.byref(self.stream)) == 0

    def count(self, name):
        return ctypes.c_int.in_dll(self.library, name).value

    def upload(self, array):
        pointer = ctypes.c_void_p()
        assert self.library.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t((array.nbytes + 3) // 4 * 4)) == 0
        assert self.library.cudaMemcpy(pointer, array.ctypes, ctypes.c_size_t(array.nbytes)) == 0
        return pointer

    def call(self, suffix, given, *further):
        """Returns the result, the launches made and the allocations left."""
        launches, allocations = self.count("launch_count"), self.count("live_allocations")
        result = self.library[NAME + suffix](*given, *further, self.stream)
        assert self.count("calls_on_default_stream") == 0
        return result, self.count("launch_count") - launches, self.count("live_allocations") - allocations

    def run(self, suffix, *further):
        arrays = fresh_arrays()
        given = arguments(arrays, self.upload)
        result, launches, left = self.call(suffix, given, *further)
        assert (result, left) == (0, 0), (result, left)
        for pointer, array in zip(given, arrays):
            if isinstance(pointer, ctypes.c_void_p):
                assert self.library.cudaMemcpy(array.ctypes, pointer, ctypes.c_size_t(array.nbytes)) == 0
        require_outputs(arrays, "gpu")
        return launches


def compare():
    arrays = fresh_arrays()
    assert ctypes.CDLL("./cpu.so")[NAME + "_cpu"](*arguments(arrays, lambda array: array.ctypes)) == 0
    require_outputs(arrays, "cpu")
    gpu = Gpu()
    size = gpu.library[NAME + "_workspace_bytes"]()
    workspace = gpu.upload(np.full(size, 0xFF, np.uint8)) if size else None
    launches = gpu.run("_launch"), gpu.run("_launch_in", workspace, 1), gpu.run("_launch_in", workspace, 0)
    for spoil in (lambda array: None, lambda array: ctypes.c_void_p(gpu.upload(array).value + 4)):
        assert gpu.call("_launch", arguments(arrays, spoil)) == (1, 0, 0)
    print("workspace", size, "launches", *launches)


def launch():
    gpu = Gpu()
    result, _, left = gpu.call("_launch", arguments(fresh_arrays(), gpu.upload))
    print(result, left)


{"inputs": write_inputs, "compare": compare, "launch": launch}[sys.argv[1]]()

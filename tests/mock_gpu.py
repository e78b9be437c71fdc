"""A stand-in for a GPU. It computes on the CPU, but keeps CUDA's rules on where tensors lie."""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from rfcore.frames import threads

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
# These take only the shape or the values of a tensor on the other device.
ACROSS = {"copy_", "view_as", "expand_as", "_has_compatible_shallow_copy_type", "__set__"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def placed(result, gpu):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor):
            tensor.untyped_storage().on_gpu = gpu
    return result


def moved(tensor, arguments, options):
    """`Tensor.to`."""
    gpu, dtype = on_gpu(tensor), tensor.dtype
    for target in (*arguments, *options.values()):
        if isinstance(target, torch.Tensor):
            gpu, dtype = on_gpu(target), target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        elif isinstance(target, str | torch.device):
            gpu = torch.device(target).type == "cuda"
    return placed(tensor.to(dtype, copy=gpu != on_gpu(tensor)), gpu)


class MockGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda"):
            gpu = on_gpu(arguments[0])
            return gpu if function.__self__.__name__ == "is_cuda" else GPU if gpu else CPU
        if name in ("to", "cpu"):
            return moved(arguments[0], arguments[1:] if name == "to" else [CPU], options)
        tensors = [t for t in tree_leaves((arguments, options)) if isinstance(t, torch.Tensor)]
        gpu = any(map(on_gpu, tensors))
        if options.get("device") is not None:
            gpu, options["device"] = torch.device(options["device"]).type == "cuda", CPU
        elif name in ACROSS or name.startswith("new_"):
            gpu = on_gpu(tensors[0])
        elif gpu:
            # Indices may be on the host, and so may single numbers.
            needed = tensors[:1] if name in ("__getitem__", "__setitem__") else tensors
            assert all(on_gpu(t) or not t.ndim for t in needed), f"{name} mixes devices"
        assert not gpu or name not in ("numpy", "__array__"), "numpy cannot read a GPU"
        assert not gpu or options.get("generator") is None, "the generator is the host's"
        return placed(function(*arguments, **options), gpu)


def enter_mode(_):
    MockGpu().__enter__()


@contextlib.contextmanager
def mock_gpu(free_bytes=2**36):
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "mem_get_info": lambda device: (free_bytes, free_bytes),
        "memory_reserved": lambda device: 0,
        "memory_allocated": lambda device: 0,
        **{name: mock.MagicMock() for name in ("Stream", "current_stream", "default_stream")},
        "stream": contextlib.nullcontext,
    }
    # A mode holds only in the thread that enters it.
    in_threads = mock.patch.object(threads, "_take_threads", side_effect=enter_mode)
    streams = mock.patch.object(torch.Tensor, "record_stream")
    with mock.patch.multiple(torch.cuda, **cuda), streams, in_threads, MockGpu():
        yield

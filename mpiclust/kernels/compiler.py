"""The two decorators of all compiled code.

numba would optimise each function and turn it into machine code, and then do so again inside every
caller. Here only what Python calls goes that far; the rest is just linked into it.
"""

import os
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, cast

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from mpiclust.kernels.cache import SignatureFiles, cache_folder, turn_to_write
from mpiclust.progress import log

INLINE_OPTIONS = {"forceinline": True, "_nrt": False, "error_model": "numpy"}
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function that Python calls. It is cached on disk and releases the GIL."""
    return cast(Function, _Kernel(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper of kernels. It counts no references, so it may not allocate or return arrays."""
    return cast(Function, _Part(function, **INLINE_OPTIONS))


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Without the declarations, for each of which numba builds a whole pipeline."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _PartLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _PartCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # Callers look the code up by its entry point, which they never enter.
        return super().compile_extra(function)._replace(entry_point=object())


class _Part(CPUDispatcher):
    """Code that only other compiled code can call."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options = _OPTIONS | options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_PartCompiler)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled
        self.targetctx.insert_user_function(
            compiled.entry_point, compiled.fndesc, [compiled.library]
        )


class _Kernel(CPUDispatcher):
    """Of the processes that miss the cache together, one compiles and the others load."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = _OPTIONS | {"nogil": True}
        super().__init__(function, targetoptions=options, pipeline_class=_KernelCompiler)
        self._cache = SignatureFiles(function)

    def compile(self, signature: Any) -> Any:
        path = self._cache.path(signature)
        if os.access(path, os.R_OK) or signature in self.overloads:
            return super().compile(signature)
        _announce_compiling()
        with global_compiler_lock, turn_to_write(path):
            return super().compile(signature)

    @cached_property
    def _as_part(self) -> _Part:
        return _CalledKernel(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel sees in this one."""
        return types.Dispatcher(self._as_part)


class _CalledKernel(_Part):
    def compile(self, signature: Any) -> Any:
        # A constant argument would otherwise get a copy of the kernel to itself.
        return super().compile(tuple(map(types.unliteral, signature)))


@cache
def _announce_compiling() -> None:
    log.info("compiling kernels for this CPU; later runs load them from %s", cache_folder())

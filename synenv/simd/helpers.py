"""A Numba pipeline for functions that only kernels call.

Numba optimises each function with all that it calls, and makes machine code of it. A helper five
calls deep would go through that five times, which was most of a first run's wait. Here a helper
stays as LLVM's text until a kernel takes it in.
"""

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link with
        for shared, own in zip(
            self._shared_module.functions, self._final_module.functions, strict=True
        ):
            if not own.is_declaration:
                if shared.linkage == Linkage.external:
                    shared.linkage = Linkage.linkonce_odr
                own.linkage = Linkage.available_externally  # so it gets no machine code


class HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[PassManager]:
        self.state.library = _Unoptimised(
            self.state.targetctx.codegen(), self.state.func_id.func_qualname
        )
        return list(super().define_pipelines())

"""Compile a kernel's callees as far as LLVM code only.

Numba optimises and assembles every function on its own, and then again inside each caller, so
compile time grows with the depth of calls. Here that happens once, in the kernel, and a first fit
takes 16 s instead of the 26 s of `register_jitable`. Numba has no public option for this, so
callees go through its internal compiler and typing templates.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _UnassembledLibrary(JITCodeLibrary):
    """Hold LLVM code for linking, skipping the private steps that optimise and assemble it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def make_linkable(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call `function`, with positional arguments."""

    @functools.cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        flags = compiler.Flags()
        unwrapped = {"nopython": True, "no_cpython_wrapper": True}
        cpu_target.options.parse_as_flags(flags, options | unwrapped)
        flags.no_compile = True
        library = _UnassembledLibrary(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            typing, target, function, argument_types, None, flags, {}, library
        )

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

"""Collect the nodes and constants of an ONNX graph."""

from typing import Any

import numpy as np

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ModuleNotFoundError(
        "export_onnx needs onnx: install entropyjit's extra `onnx`."
    ) from error

OWN, ML = "entropyjit_", "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 18, ML: 4}, 9


def tensor(values: Any, name: str | None = None) -> Any:
    return numpy_helper.from_array(np.asarray(values), name)


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is no name becomes a constant."""
        names, output = list(map(self._name_of, inputs)), f"{OWN}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, name: str, dtype: Any) -> str:
        return self.add("Cast", name, to=_element_type(dtype))

    def _name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(tensor(value, f"{OWN}constant_{len(self._constants)}"))
        return str(self._constants[-1].name)

    def input(self, name: str, dtype: Any) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), ["rows", 1]))
        return name

    def output(self, name: str, source: str, dtype: Any, *shape: int) -> None:
        self._nodes.append(helper.make_node("Identity", [source], [name]))
        self._outputs.append(
            helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape])
        )

    def to_bytes(self, metadata: dict[str, str]) -> bytes:
        graph = helper.make_graph(
            self._nodes, "model", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(*item) for item in _OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="entropyjit"
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from cryctl.onnx_session import Session


def build_graph(nodes, weights):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["rows", 2]) for n in "xy")
    body = helper.make_graph(nodes, "test", [x], [y], weights)
    model = helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def build_tensor(name, values):
    return numpy_helper.from_array(np.asarray(values, np.float32), name)


ADD = helper.make_node("Add", ["x", "w"], ["y"])
PLAIN = build_graph([ADD], [build_tensor("w", [1, 2])])
ONES = {"x": np.ones((1, 2), np.float32)}


def test_runs_a_graph_and_reports_its_shapes():
    session = Session(PLAIN)
    assert session.inputs == {"x": (None, 2)}
    assert session.outputs == {"y": (None, 2)}
    assert session.run(ONES)["y"].tolist() == [[2, 3]]


@pytest.mark.parametrize("damaged", [b"", b"not a graph", PLAIN[:-9], "model.onnx", None])
def test_damage_is_a_value_error(damaged, capfd):
    with pytest.raises(ValueError, match="the network"):
        Session(damaged)
    assert capfd.readouterr() == ("", "")


def test_wrong_input_is_a_value_error():
    with pytest.raises(ValueError, match="cannot be run"):
        Session(PLAIN).run({"x": np.ones((1, 3), np.float32)})


def test_weights_in_another_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_bytes(bytes(8))
    outside = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    outside.data_location = TensorProto.EXTERNAL
    outside.external_data.add(key="location", value="other")
    with pytest.raises(ValueError, match="another file"):
        Session(build_graph([ADD], [outside]))
    with pytest.raises(ValueError, match="tensors or graphs"):
        Session(build_graph([helper.make_node("Identity", ["x"], ["y"], value=outside)], []))


def test_only_trusted_graphs_use_other_operators():
    sine = build_graph([helper.make_node("Sin", ["x"], ["y"])], [])
    with pytest.raises(ValueError, match="'Sin'"):
        Session(sine)
    assert Session(sine, trusted=True).run(ONES)["y"] == pytest.approx(np.sin(1))


def test_memory_is_limited():
    nodes = [
        helper.make_node("Add", ["column", "row"], ["square"]),  # 2.5 GB
        helper.make_node("ReduceMax", ["square"], ["w"]),
        ADD,
    ]
    weights = [build_tensor("column", np.ones((25_000, 1))), build_tensor("row", np.ones(25_000))]
    with pytest.raises(ValueError, match="memory"):
        Session(build_graph(nodes, weights)).run(ONES)


def test_telemetry_is_off_before_onnxruntime_is_imported():
    check = f"""
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "0"
seen = []
class ImportSpy:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            seen.append(os.environ["ORT_DISABLE_TELEMETRY"])
sys.meta_path.insert(0, ImportSpy())
from cryctl.onnx_session import Session
Session({PLAIN!r})
assert os.environ["ORT_DISABLE_TELEMETRY"] == "0"
assert seen == ["1"] and "onnx" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", check], check=True)

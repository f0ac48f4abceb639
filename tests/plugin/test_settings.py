from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl import UsageError, setting
from cryctl.cli.printing import format_setting
from cryctl.plugin.settings import configure_plugin, describe_settings, get_settings

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

type Shape = Literal["box", "gauss"]
type Shapes = tuple[Shape, ...]


@dataclass(frozen=True)
class ExampleSettings:
    rounds: int = setting(1, "", low=1, high=9)
    rate: float | None = None
    shape: Literal["box", "gauss"] = "box"
    names: tuple[str, ...] = ("a",)
    bag: bool = False


def test_typed_text_and_json_give_the_same_plugin():
    texts = {"rounds": " 3", "rate": "1e-3", "shape": "Gauss", "names": "x, y", "bag": "YES"}
    example = configure_plugin(ExampleSettings, "example", texts)
    assert example == ExampleSettings(3, 0.001, "gauss", ("x", "y"), True)
    assert configure_plugin(ExampleSettings, "example", get_settings(example)) == example
    shown = {name: format_setting(value) for name, value in get_settings(ExampleSettings()).items()}
    assert configure_plugin(ExampleSettings, "example", shown) == ExampleSettings()


def test_settings_may_have_aliased_types_beside_types_that_are_never_imported():
    @dataclass(frozen=True)
    class Aliased:
        session: ClassVar[InferenceSession]
        first: Shape | None = None
        others: Shapes = ()

    texts = {"first": "Box", "others": "gauss, box"}
    assert configure_plugin(Aliased, "aliased", texts) == Aliased("box", ("gauss", "box"))
    assert [item.values for item in describe_settings(Aliased)] == [
        "box or gauss, or none",
        "a comma-separated list, each box or gauss",
    ]


@given(
    st.sampled_from(list(get_settings(ExampleSettings()))),
    st.text() | st.floats() | st.lists(st.none()),
)
def test_any_value_is_refused_or_valid(name, value):
    try:
        example = configure_plugin(ExampleSettings, "example", {name: value})
    except UsageError as error:
        assert f"example.{name} must be" in str(error)
    else:
        assert 1 <= example.rounds <= 9
        assert configure_plugin(ExampleSettings, "example", get_settings(example)) == example


@pytest.mark.parametrize(
    ("text", "expected"), [(".5", 0.5), ("+2", 2), ("1E-3", 1e-3), ("None", None)]
)
def test_number_spellings(text, expected):
    assert configure_plugin(ExampleSettings, "example", {"rate": text}).rate == expected

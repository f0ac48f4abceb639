import numpy as np
import pytest

from cryctl.classifiers.class_splits import generate_class_splits


@pytest.mark.parametrize(
    ("class_count", "max_count", "expected"),
    [
        (2, 63, 1),
        (2, 0, 1),
        (3, 0, 3),
        (4, 6, 6),
        (4, 63, 7),
        (7, 63, 63),
        (8, 63, 63),
        (100, 63, 100),
    ],
)
def test_splits_are_distinct_and_start_with_one_vs_rest(class_count, max_count, expected):
    splits = generate_class_splits(class_count, max_count)
    assert len(np.unique(splits ^ splits[:, :1], axis=0)) == len(splits) == expected
    assert set(splits.sum(axis=1)) <= set(range(1, class_count // 2 + 1))
    assert (splits[:class_count] == np.eye(class_count)[:expected]).all()

"""Nodes that address elements by coordinates, on sizes that vary."""

import numpy as np
import pytest
from sessions import compare, floats, parse, with_plugin

BODIES = {
    "GatherND": "y = GatherND(x, pairs)",
    "GatherND in a batch": """
        first = Slice(pairs, zero, n, zero)  y = GatherND<batch_dims=1>(x, first)""",
    "ScatterND": "a = GatherND(x, pairs)  b = Neg(a)  y = ScatterND(x, pairs, b)",
    "GatherElements": """
        first = Slice(pairs, zero, n, zero)  y = GatherElements<axis=1>(x, first)""",
}


def model_of(body):
    return parse(f"""(float[n, m, 3] x, int64[k, 1, 2] pairs) => (float[] y)
        <int64[1] zero = {{0}}> {{ n = Shape<end=1>(x)  {body} }}""")


@pytest.mark.parametrize("name", BODIES)
def test_coordinates_may_count_from_the_end(name):
    pairs = np.int64([[[0, 1]], [[-1, -3]], [[1, 2]]])
    feeds = [{"x": floats(*dims, 3), "pairs": pairs} for dims in [(2, 3), (3, 5)]]
    compare(model_of(BODIES[name]), *feeds)


@pytest.mark.parametrize("name", BODIES)
def test_a_coordinate_that_spills_into_the_next_row_is_an_error(name):
    session = with_plugin(model_of(BODIES[name]), optimise=False, fallback=False)
    feed = {"x": floats(2, 3, 3), "pairs": np.int64([[[0, 3]], [[0, 0]]])}
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*holds 3, .* size 3"):
        session.run(None, feed)


@pytest.mark.parametrize(
    "body",
    [
        "counts = Shape(x)  y = Tile(x, counts)",
        "y = CumSum<exclusive=1, reverse=1>(x, one)",
        "i = ArgMax<axis=1, select_last_index=1>(x)  y = Cast<to=1>(i)",
        "m = Shape<start=1>(x)  y, i = TopK<largest=0>(x, m)",
        "y = Floor(x)",
    ],
)
def test_counts_and_lengths_may_vary(body):
    model = parse(f"(float[n, m] x) => (float[] y) <int64 one = {{1}}> {{ {body} }}")
    shapes = [(1, 1), (3, 4), (2, 7)]
    compare(model, *({"x": np.round(floats(*shape) * 2) / 2} for shape in shapes))

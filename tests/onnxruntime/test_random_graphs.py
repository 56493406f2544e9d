"""Seeded random graphs, whose declared shapes are often wrong.

Any run that the CPU provider finishes must give the same here. `--graphs=N` makes N.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sessions import assert_same, partitions, with_plugin, without_plugin

LIMITS = [2**31 - 1, 2**63 - 1, -(2**31), -(2**63)]


class Grower:
    """Adds nodes that the CPU provider runs on one input, and so knows their shapes."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.count = [], [], 0
        shapes = [self.some_shape(), self.some_shape()]
        if self.one_in(2):
            shapes[1] = shapes[0]
        self.feed = {f"x{i}": self.floats(shape) for i, shape in enumerate(shapes)}
        self.shapes = {name: x.shape for name, x in self.feed.items()}

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def one_in(self, count):
        return self.random.integers(count) == 0

    def some_shape(self):
        return [
            self.pick([1, 2, 3, 4, 6]) for _ in range(self.pick([1, 2, 3, 3, 4, 4]))
        ]

    def floats(self, shape):
        # Sums and products of these are exact, so no rounding changes a comparison.
        return np.asarray(self.random.integers(-4, 5, shape) / 2, "f4")

    def new_name(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, values, dtype=np.int64):
        self.constants.append(
            numpy_helper.from_array(np.array(values, dtype), self.new_name())
        )
        return self.constants[-1].name

    def add(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [self.new_name()], **attributes))
        return self.nodes[-1].output[0]

    def value(self):
        names = list(self.shapes)
        return names[-1] if self.one_in(2) else self.pick(names)

    def size(self, low, high):
        """One integer: a constant, shape arithmetic, or computed from data."""
        if self.one_in(2):
            return self.constant([self.random.integers(low, high + 1)])
        if self.one_in(3):
            total = self.add(
                "ReduceSum", self.add("Reshape", self.value(), self.constant([-1]))
            )
            number = self.add("Cast", self.add("Sign", total), to=TensorProto.INT64)
        else:
            number = self.add("Shape", self.value(), start=-1)
        return self.add("Sub", number, self.constant([self.pick([0, 0, 1, 2])]))

    def sizes(self, count, low, high):
        return self.add("Concat", *(self.size(low, high) for _ in range(count)), axis=0)

    def window(self, x):
        spatial = len(self.shapes[x]) - 2
        taps = [self.pick([1, 2, 3]) for _ in range(spatial)]
        pads = [int(self.random.integers(k)) for k in taps * 2]
        return taps, {"pads": pads, "strides": [self.pick([1, 2]) for _ in taps]}

    def step(self):
        x, other, add = self.value(), self.value(), self.add
        shape = self.shapes[x]
        rank = len(shape)
        axis = int(self.random.integers(-rank, rank)) if rank else 0
        axes = self.constant([axis])

        def convolve(op):
            taps, attributes = self.window(x)
            groups = self.pick([1, shape[1]])
            sizes = (
                [shape[1], 2]
                if op == "ConvTranspose"
                else [self.pick([1, 3]) * groups, shape[1] // groups]
            )
            return add(
                op,
                x,
                self.constant(self.floats(sizes + taps), "f4"),
                group=groups,
                **attributes,
            )

        def pool(op):
            taps, attributes = self.window(x)
            return add(
                op, x, kernel_shape=taps, ceil_mode=self.pick([0, 1]), **attributes
            )

        def bound():
            return (
                self.constant([self.pick(LIMITS)])
                if self.one_in(4)
                else self.size(-7, 7)
            )

        steps = [
            lambda: add(self.pick(["Neg", "Abs", "Relu", "Floor", "Ceil"]), x),
            lambda: add("Sign", x),  # It is left.
            lambda: add(self.pick(["Add", "Sub", "Max", "Min"]), x, other),
            lambda: add("Where", add("Less", x, other), x, other),
            lambda: add("Concat", x, other, axis=axis),
            lambda: add("MatMul", x, other),
            lambda: add("Transpose", x, perm=self.random.permutation(rank).tolist()),
            lambda: add("Reshape", x, add("Shape", other)),
            lambda: add("Reshape", x, self.sizes(self.pick([1, 2, 3]), -1, 2)),
            lambda: add("Expand", x, self.sizes(self.pick([1, 2]), 0, 3)),
            lambda: add(
                "Slice",
                x,
                bound(),
                bound(),
                axes,
                self.constant([self.pick([1, 2, -1])]),
            ),
            lambda: add(
                "Pad",
                x,
                self.sizes(2, -1, 2),
                "",
                axes,
                mode=self.pick(["constant", "edge"]),
            ),
            lambda: add("Tile", x, self.sizes(rank, 0, 2)),
            lambda: add("Squeeze", x),
            lambda: add("Unsqueeze", x, axes),
            lambda: add("Flatten", x, axis=axis),
            lambda: add("Gather", x, self.size(-2, 1), axis=axis),
            lambda: add("CumSum", x, self.constant(axis)),
            lambda: add("Cast", add("NonZero", x), to=TensorProto.FLOAT),
            lambda: add(
                self.pick(["ReduceSum", "ReduceMax", "ReduceMin"]),
                x,
                axes,
                keepdims=self.pick([0, 1]),
            ),
        ]
        if rank in (3, 4) and shape[1]:
            steps += [
                lambda: convolve("Conv"),
                lambda: convolve("ConvTranspose"),
                lambda: pool("MaxPool"),
            ] * 2
        return self.pick(steps)()

    def grow(self, count):
        for _ in range(8 * count):
            sizes = len(self.nodes), len(self.constants)
            try:
                name = self.step()
                (y,) = without_plugin(
                    self.model([name]), optimise=False, threads=1
                ).run(None, self.feed)
            except Exception:
                y = None
            if y is None or y.size > 4000 or y.ndim > 6:
                del self.nodes[sizes[0] :], self.constants[sizes[1] :]
                continue
            self.shapes[name] = y.shape
            if len(self.shapes) == len(self.feed) + count:
                return

    def model(self, outputs, declare=lambda name: None):
        def describe(name):
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, declare(name))

        inputs = [
            helper.make_tensor_value_info(
                name, TensorProto.FLOAT, [f"d{size}" for size in x.shape]
            )
            for name, x in self.feed.items()
        ]
        inner = [
            describe(name) for name in self.shapes if name not in [*self.feed, *outputs]
        ]
        graph = helper.make_graph(
            self.nodes,
            "graph",
            inputs,
            list(map(describe, outputs)),
            self.constants,
            value_info=inner,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10
        )

    def careless_shape(self, name):
        """What an exporter might declare, having seen one run."""
        if self.one_in(2):
            return None
        return [
            self.pick([size, size, "n", f"d{size}", None]) for size in self.shapes[name]
        ]

    def other_feed(self):
        changed = {size: self.pick([size, size, 0, 1, 2, 5]) for size in range(7)}
        return {
            name: self.floats(
                [
                    self.pick([0, 1, 3]) if self.one_in(8) else changed[size]
                    for size in x.shape
                ]
            )
            for name, x in self.feed.items()
        }


def has_gaps(grower, feed):
    """Whether a Concat of the run leaves memory unwritten on the CPU provider.

    It does for an empty tensor that has a length along the axis.
    """
    for node in grower.nodes:
        if node.op_type == "Concat" and node.output[0] in grower.shapes:
            model = grower.model(list(dict.fromkeys(node.input)))
            # The feed may break the model's shapes, by which buffers are reused.
            session = without_plugin(model, optimise=False, reuse=False, threads=1)
            parts = session.run(None, feed)
            axis = node.attribute[0].i
            if any(x.size for x in parts) and any(
                x.shape[axis] and not x.size for x in parts
            ):
                return True
    return False


def check_graph(seed):
    """Returns how many runs were compared in which the plug-in had a part."""
    grower = Grower(seed)
    grower.grow(grower.pick([2, 4, 7]))
    read = {name for node in grower.nodes for name in node.input}
    outputs = [name for name in grower.shapes if name not in read | grower.feed.keys()]
    model = grower.model(outputs, grower.careless_shape)
    settings = {"optimise": bool(grower.one_in(2)), "threads": 1}
    try:
        theirs = without_plugin(model, **settings)
    except Exception:
        return 0
    ours, compared = with_plugin(model, claim_all=not grower.one_in(4), **settings), 0
    for feed in [grower.feed, *(grower.other_feed() for _ in range(5))]:
        try:
            expected = theirs.run(None, feed)
        except Exception:
            continue
        try:
            assert_same(ours.run(None, feed), expected)
        except Exception as error:
            if isinstance(error, AssertionError) and has_gaps(grower, feed):
                continue
            shapes = {name: x.shape for name, x in feed.items()}
            text = onnx.printer.to_text(model)
            raise AssertionError(f"seed {seed}, {shapes}: {text}") from error
        compared += bool(partitions(ours))
    return compared


def test_every_run_that_the_cpu_provider_finishes_is_the_same_here(request):
    count = request.config.getoption("--graphs")
    assert sum(map(check_graph, range(count))) > count


def test_a_partition_exposes_no_wrong_name_to_the_planner_of_memory():
    assert check_graph(1955) > 0

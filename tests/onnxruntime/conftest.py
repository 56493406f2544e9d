def pytest_addoption(parser):
    parser.addoption(
        "--all-graphs",
        action="store_true",
        help="run all of onnx's tests that have several nodes, not a sample",
    )
    parser.addoption(
        "--graphs", type=int, default=40, help="how many random graphs to try"
    )

def pytest_addoption(parser):
    parser.addoption(
        "--all-graphs",
        action="store_true",
        help="run all of onnx's tests that have several nodes, not a sample",
    )

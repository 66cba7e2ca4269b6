"""OpenVINO on a model, which it reads itself."""

from pathlib import Path

import openvino
from workload import Array, Runner


def load(file: Path, feeds: list[Array], expected: Array) -> Runner | None:
    core = openvino.Core()
    try:
        model = core.read_model(file)
        # With an open batch axis the input would be empty, and the time would mean nothing.
        model.reshape({index: list(feed.shape) for index, feed in enumerate(feeds)})
        settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        for index, feed in enumerate(feeds):
            request.set_input_tensor(index, openvino.Tensor(feed))
        request.infer(share_outputs=True)
    except RuntimeError:
        return None
    return Runner(
        lambda: request.infer(share_outputs=True),
        lambda: request.get_output_tensor(0).data,
        expected,
    )

"""Small ONNX files in the formats of YOLO exports. Each reports fixed boxes, scored by the image's content."""

import numpy as np
from onnx import helper, numpy_helper


def write_yolo_file(
    path, class_names, boxes, layout="v8", size=(64, 64), is_dynamic=False, dtype=np.float32, **metadata
):
    """`boxes` has rows of class index, left, top, right, bottom (in the input's pixels) and score.

    The scores are multiplied by the maximum of the input's first channel, which must be red and from 0 to 1.
    """
    class_indices, *_, scores = np.array(boxes, float).T
    top_left, bottom_right = np.split(np.array([box[1:-1] for box in boxes], float), 2, axis=1)
    centered = np.hstack(((top_left + bottom_right) / 2, bottom_right - top_left))
    one_hot = np.eye(len(class_names))[class_indices.astype(int)]
    constant, scaled = {
        "v8": lambda: (np.hstack((centered, 0 * one_hot)).T, np.hstack((0 * centered, one_hot * scores[:, None])).T),
        "v5": lambda: (
            np.column_stack((centered, 0 * scores, one_hot)),
            np.column_stack((0 * centered, scores, 0 * one_hot)),
        ),
        "end_to_end": lambda: (
            np.column_stack((top_left, bottom_right, 0 * scores, class_indices)),
            np.column_stack((0 * centered, scores, 0 * scores)),
        ),
    }[layout]()
    constants = {"constant": constant[None].astype(dtype), "scaled": scaled[None].astype(dtype), "red": np.array(0)}
    nodes = [
        helper.make_node("Gather", ["images", "red"], ["channel"], axis=1),
        helper.make_node("ReduceMax", ["channel"], ["maximum"]),
        helper.make_node("Mul", ["scaled", "maximum"], ["scores"]),
        helper.make_node("Add", ["constant", "scores"], ["output0"]),
    ]
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    input_shape = ["batch", 3, "height", "width"] if is_dynamic else [1, 3, *size]
    graph = helper.make_graph(
        nodes,
        "yolo",
        [helper.make_tensor_value_info("images", element_type, input_shape)],
        [helper.make_tensor_value_info("output0", element_type, [None] * 3)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"names": str(dict(enumerate(class_names))), "imgsz": str(list(size))} | metadata)
    path.write_bytes(model.SerializeToString())
    return path

"""The scene network's input and output. The constants were chosen by hand; trained models depend on them.

The input is uint8 BGR (1, height, width, 3), with both sides a multiple of INPUT_MULTIPLE_PX. The output is
(1, rows, columns, OUTPUT_COUNT), for cells of CELL_PX input pixels. For a cell with the center c:

    a box       has the edges c -+ BOX_UNIT_PX exp(d), for the four log distances d; robots and people share it
    a landmark  is at c + CELL_PX o, for the offset o of its class
"""

CELL_PX, INPUT_MULTIPLE_PX, BOX_UNIT_PX = 8, 32, 16.0
MAX_LOG_DISTANCE = 4.0
# A darker image is amplified towards this mean level, so that 8-bit activations still resolve it.
TARGET_MEAN_LEVEL, MAX_GAIN = 100.0, 4.0

OBSTACLE_CLASSES = "robot", "person"
ROBOT_CLASS, PERSON_CLASS = range(2)
LANDMARK_CLASSES = "L", "T", "X", "post"
CROSS_CLASS = LANDMARK_CLASSES.index("X")
CROSS_SUBCLASSES = "X", "mark", "circle"  # Crossing lines, a penalty mark and the center mark.

# The first channel of each group of outputs.
OUTPUT_OBSTACLE = 0  # Log odds for each of OBSTACLE_CLASSES.
OUTPUT_DISTANCE = OUTPUT_OBSTACLE + len(OBSTACLE_CLASSES)  # To the left, top, right and bottom edge.
OUTPUT_LANDMARK = OUTPUT_DISTANCE + 4  # Log odds for each of LANDMARK_CLASSES.
OUTPUT_OFFSET = OUTPUT_LANDMARK + len(LANDMARK_CLASSES)  # In u and v, for each of LANDMARK_CLASSES.
OUTPUT_SUBCLASS = OUTPUT_OFFSET + 2 * len(LANDMARK_CLASSES)  # Logits of CROSS_SUBCLASSES.
OUTPUT_FIELD = OUTPUT_SUBCLASS + len(CROSS_SUBCLASSES)  # Log odds that the cell is below the field boundary.
OUTPUT_COUNT = OUTPUT_FIELD + 1

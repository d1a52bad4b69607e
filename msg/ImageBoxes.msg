# What your own detector found in one image: see docs/own-detector.md. Publish it for every image that the detector
# processes, also when empty.
std_msgs/Header header  # A copy of the image's header. The stamp must be exactly the image's.
uint32 image_width      # The size (px) of the image that boxes refer to, if the detector ran on a resized copy of the
uint32 image_height     # whole image. Both 0: the size of the camera's image.
float64[] boxes         # Rows of 5: left, top, width, height (px), score (0 to 1).
string[] class_names    # For each row of boxes, the detector's own name for its class.

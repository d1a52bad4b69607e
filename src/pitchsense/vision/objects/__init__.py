"""The sources of objects: pitchsense models, YOLO files and boxes from the user's own node."""

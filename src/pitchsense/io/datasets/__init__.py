"""Labelled image data sets in COCO and YOLO format."""

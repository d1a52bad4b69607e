"""The parameters of one robot, and the files that hold them."""

"""Reading and writing files: bags, episodes, image data sets, images and videos."""

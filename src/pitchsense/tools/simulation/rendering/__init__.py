"""The ray-casting renderer: scene, camera model and labels."""

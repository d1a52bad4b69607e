"""Named indices of the arrays in the mount fit."""

# A mount correction: angles (rad) about the axes of the camera's body, and a height offset (m).
MOUNT_ROLL, MOUNT_PITCH, MOUNT_YAW, MOUNT_HEIGHT, MOUNT_SIZE = range(5)
MOUNT_ANGLES = slice(MOUNT_HEIGHT)

# A vector in 3D.
X, Y, Z = range(3)
XY = slice(Z)

# The rows and columns of a 4x4 homogeneous transform that hold its rotation, and the column of its translation.
XYZ, TRANSLATION = slice(3), 3

# Where the standard message types hold their readings. The files in vendors/ add other types in the same form, which
# docs/sensors.md describes. The first type of each role is its default.
messages:
  nav_msgs/msg/Odometry:
    roles: [odometry]
    position_m: pose.pose.position
    quaternion: pose.pose.orientation
    linear_velocity_mps: twist.twist.linear
    angular_velocity_radps: twist.twist.angular
  sensor_msgs/msg/Imu:
    roles: [imu]
    quaternion: orientation
    acceleration_mps2: linear_acceleration
  std_msgs/msg/Bool:
    roles: [fall_state]
    state: data
    fallen_states: [1]
  geometry_msgs/msg/PoseStamped:
    roles: [camera_pose, odometry]
    position_m: pose.position
    quaternion: pose.orientation
  geometry_msgs/msg/Pose:
    roles: [camera_pose, odometry]
    position_m: position
    quaternion: orientation
    max_rate_hz: 125
  geometry_msgs/msg/TransformStamped:
    roles: [camera_pose, odometry]
    position_m: transform.translation
    quaternion: transform.rotation
  geometry_msgs/msg/PoseWithCovarianceStamped:
    roles: [odometry]
    position_m: pose.pose.position
    quaternion: pose.pose.orientation
  geometry_msgs/msg/Pose2D:
    roles: [odometry]
    position_m: [x, y, 0]
    rpy_rad: [0, 0, theta]
    max_rate_hz: 125
  geometry_msgs/msg/TwistStamped:
    roles: [odometry]
    linear_velocity_mps: twist.linear
    angular_velocity_radps: twist.angular
  geometry_msgs/msg/TwistWithCovarianceStamped:
    roles: [odometry]
    linear_velocity_mps: twist.twist.linear
    angular_velocity_radps: twist.twist.angular
  geometry_msgs/msg/Twist:
    roles: [odometry]
    linear_velocity_mps: linear
    angular_velocity_radps: angular
    max_rate_hz: 125

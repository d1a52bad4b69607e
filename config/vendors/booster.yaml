# Booster Robotics K1, T1 and T2, with the interfaces that BoosterRobotics/robocup_demo uses.
parameters:
  topics.odometry: /odometer_state
  topics.fall_state: /fall_down
  # /head_pose is relative to a frame on the ground, and the vendor's code projects with it alone. The torso's attitude
  # on /low_state would tilt the camera a second time.
  topics.imu: ""
  camera.pose_topic: /head_pose
  odometry.distance_scale_sd: 0.2  # The vendor scales the odometer by 0.8 on the K1, and by 1.2 on the T1.
  game_controller.reply: false  # The vendor's behaviour answers the referee.

# vision.yaml, the vision_local.yaml that overrides it, and the behaviour's config.yaml.
config_file:
  name: vision.yaml
  parameters:
    camera.image_topic: camera.color_topic
    camera.info_topic: camera.intrin_topic
    camera.pose_topic: head_pose.topic
    camera.intrinsics: [camera.intrin.fx, camera.intrin.fy, camera.intrin.cx, camera.intrin.cy]
    camera.distortion: camera.intrin.distortion_coeffs
    odometry.distance_scale: brain_node.ros__parameters.robot.odom_factor
  camera_mount:
    - position_m: [0, 0, camera.z_compensation]
      rpy_deg: [0, camera.pitch_compensation, camera.yaw_compensation]
    - matrix: camera.extrin
      inverted_if: {camera.extrin_direction: head_to_camera}
  rejected_flags:
    calibration.auto_calibrate: camera.extrin is then only a residual; set it to false and give the whole transform

messages:
  booster_interface/msg/Odometer:
    roles: [odometry]
    position_m: [x, y, 0]
    rpy_rad: [0, 0, theta]
    max_rate_hz: 125
  booster_interface/msg/LowState:
    roles: [imu]
    rpy_rad: imu_state.rpy
    max_rate_hz: 125
  booster_interface/msg/FallDownState:
    roles: [fall_state]
    state: fall_down_state
    fallen_states: [1, 2, 3]  # Falling, fallen and getting up.
  booster_interface/msg/RawBytesMsg:  # On fall_down_recovery_state.
    roles: [fall_state]
    state: msg.0
    fallen_states: [1, 2, 3]

definitions:
  booster_interface/msg/Odometer: [float32 x, float32 y, float32 theta]
  booster_interface/msg/FallDownState: [uint32 fall_down_state, bool is_recovery_available]
  booster_interface/msg/RawBytesMsg: ["char[] msg"]
  booster_interface/msg/LowState:
    [ImuState imu_state, "MotorState[] motor_state_parallel", "MotorState[] motor_state_serial"]
  booster_interface/msg/ImuState: ["float32[3] rpy", "float32[3] gyro", "float32[3] acc"]
  booster_interface/msg/MotorState:
    [int8 mode, float32 q, float32 dq, float32 ddq, float32 tau_est, int8 temperature, uint32 lost, "uint32[2] reserve"]

# The simulator's three robots. Each has its initial pose as a parameter, and starts slightly off it.
/**:
  ros__parameters:
    format_version: 2
    platform: sim
    network: {reliable_sensors: true}
/robot1/**:
  ros__parameters:
    team: {player: 1}
    frames: {odom: robot1/odom, base: robot1/base_footprint}
    camera: {frame_id: robot1/camera_optical_frame}
    kalman_localizer: {initial_pose: [-3.6, 0.0, 0.0]}
    team_fusion: {time_to_ball_offset_s: 3.0}  # The goalkeeper.
/robot2/**:
  ros__parameters:
    team: {player: 2}
    frames: {odom: robot2/odom, base: robot2/base_footprint}
    camera: {frame_id: robot2/camera_optical_frame}
    kalman_localizer: {initial_pose: [-1.9, 1.3, -0.3]}
/robot3/**:
  ros__parameters:
    team: {player: 3}
    frames: {odom: robot3/odom, base: robot3/base_footprint}
    camera: {frame_id: robot3/camera_optical_frame}
    kalman_localizer: {initial_pose: [-1.0, -0.5, 0.3]}

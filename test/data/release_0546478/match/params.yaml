/**:
  ros__parameters:
    format_version: 1
    platform: sim
    network:
      reliable_sensors: true
      port: 44237
/robot1/**:
  ros__parameters:
    team:
      player: 1
    frames:
      odom: robot1/odom
      base: robot1/base_footprint
    camera:
      frame_id: robot1/camera_optical_frame
    kalman_localizer:
      start_pose:
      - -3.6
      - 0.0
      - 0.0
/robot2/**:
  ros__parameters:
    team:
      player: 2
    frames:
      odom: robot2/odom
      base: robot2/base_footprint
    camera:
      frame_id: robot2/camera_optical_frame
    kalman_localizer:
      start_pose:
      - -1.9
      - 1.3
      - -0.3
/robot3/**:
  ros__parameters:
    team:
      player: 3
    frames:
      odom: robot3/odom
      base: robot3/base_footprint
    camera:
      frame_id: robot3/camera_optical_frame
    kalman_localizer:
      start_pose:
      - -1.0
      - -0.5
      - 0.3

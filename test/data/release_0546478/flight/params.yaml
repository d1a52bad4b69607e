/**:
  ros__parameters:
    format_version: 1
    team:
      player: 2
    network:
      port: 56682
      reliable_sensors: true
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
    recorder:
      folder: recordings
    platform: sim

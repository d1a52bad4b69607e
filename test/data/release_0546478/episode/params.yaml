/robot2/**:
  ros__parameters:
    format_version: 1
    kalman_localizer.start_pose:
    - -1.9
    - 1.3
    - -0.3

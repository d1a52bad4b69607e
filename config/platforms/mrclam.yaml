# The iRobot Create of the UTIAS Multi-Robot Cooperative Localization and Mapping data set (Leung, Halpern, Barfoot
# and Liu, 2011), whose sets 1 and 6 these values were fitted to. Ranges come from a barcode's size.
/**:
  ros__parameters:
    format_version: 2
    game:
      robot_radius_m: 0.17
      max_speed_mps: 0.2
    kalman_localizer:
      recent_percepts: 20
      min_inlier_ratio: 0.25
      image_timeout_s: 0.09
    opponent_tracker:
      detection_probability: 0.1
      speed_sd_mps: 0.037
      pose_covariance_inflation: 1.0
      velocity_decay_s: 8.0
      maneuver_sd_mps: 0.05
      mean_moving_time_s: 100.0
      existence_half_life_s: 60.0
      clutter_per_m2: 0.0001
    sensors.max_range_m: 8.0
    sensors.map_sd_m: 0.001
    sensors.stamp_jitter_sd_s: 0.0
    sensors.latency_sd_s: 0.003
    sensors.mount_height_sd_ratio: 0.003
    sensors.mount_position_sd_m: 0.002
    sensors.robot_sd_m: 0.02
    # Learned by `pitchsense calibrate sensors`, through scripts/calibrate-platform.
    sensors:
      bearing_sd_rad: 0.0037
      range_sd_share: 0.00444
      min_position_sd_m: 0.00901
      shake_tilt_sd_rad: 0.00349
      shake_yaw_sd_rad: 0.00384
      shake_decay_s: 6.3
      mount_tilt_sd_rad: 0.00273
      mount_yaw_sd_rad: 0.00495
      covariance_scale: 4.89
      range_scale: 0.976
      range_scale_per_rad2: 0.516
      range_offset_m: -0.0447
    odometry:
      lag_s: 0.237
      distance_scale: 0.944
      turn_scale: 0.945
      distance_scale_sd: 0.0411
      turn_scale_sd: 0.03
      drift_sd_radpm: 0.0196
      drift_sd_radps: 0.00231
      position_var_per_m: 0.00218
      position_var_per_s: 4.6e-05
      lateral_variance_ratio: 0.0861
      heading_var_per_rad: 0.00609
      heading_var_per_m: 9.89e-05
      heading_var_per_s: 4.32e-05

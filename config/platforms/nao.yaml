# A NAO on the Standard Platform field.
/**:
  ros__parameters:
    format_version: 2
    ball_filter:
      detection_half_range_m: 3.5
      landmark_confusion_probability: 0.2
      speed_sd_mps: 0.15
      velocity_decay_s: 1.3
      maneuver_sd_mps: 0.7
      maneuver_rate_per_s: 0.1
      mean_moving_time_s: 3.0
      shared_sd_m: 0.005
      pose_covariance_inflation: 1.5
    opponent_tracker:
      shared_sd_m: 0.035
      pose_covariance_inflation: 8.0
    sensors.map_sd_m: 0.001
    sensors.stamp_jitter_sd_s: 0.0
    sensors.latency_sd_s: 0.003
    sensors.mount_height_sd_ratio: 0.003
    sensors.mount_position_sd_m: 0.002
    sensors.robot_sd_m: 0.05
    # Learned by `pitchsense calibrate sensors`, through scripts/calibrate-platform.
    sensors:
      elevation_sd_rad: 0.00207
      bearing_sd_rad: 0.00233
      range_sd_share: 0.000184
      min_position_sd_m: 0.0011
      shake_tilt_sd_rad: 0.0151
      shake_yaw_sd_rad: 0.0101
      shake_decay_s: 0.177
      mount_tilt_sd_rad: 0.0025
      mount_yaw_sd_rad: 0.00316
      covariance_scale: 1.3
    odometry:
      lag_s: 0.0
      distance_scale: 0.905
      turn_scale: 0.937
      distance_scale_sd: 0.121
      turn_scale_sd: 0.0443
      drift_sd_radpm: 0.0194
      drift_sd_radps: 0.00166
      position_var_per_m: 0.00101
      position_var_per_s: 3.44e-06
      lateral_variance_ratio: 1.4
      heading_var_per_rad: 0.00106
      heading_var_per_m: 0.00107
      heading_var_per_s: 0.000693

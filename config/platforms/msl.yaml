# A Middle Size League robot: fast, wheeled, with one fixed camera.
/**:
  ros__parameters:
    format_version: 2
    game:
      field: msl
      ball_radius_m: 0.11
      robot_radius_m: 0.25
      max_speed_mps: 4.0
    particle_localizer:
      reentry_prior: anywhere
    ball_filter:
      detection_half_range_m: 7.0
      landmark_confusion_probability: 0.2
      speed_sd_mps: 1.0
      velocity_decay_s: 2.0
      maneuver_sd_mps: 3.0
      maneuver_rate_per_s: 0.3
      existence_half_life_s: 20.0
      mean_moving_time_s: 4.0
      shared_sd_m: 0.008
      pose_covariance_inflation: 1.7
    opponent_tracker:
      detection_half_range_m: 8.0
      speed_sd_mps: 0.8
      velocity_decay_s: 2.0
      maneuver_sd_mps: 1.5
      mean_stationary_time_s: 15.0
      maneuver_rate_per_s: 0.03
      mean_moving_time_s: 5.0
      goalkeeper_process_noise_scale: 0.01
      shared_sd_m: 0.05
    sensors.max_range_m: 9.0
    sensors.map_sd_m: 0.001
    sensors.stamp_jitter_sd_s: 0.0
    sensors.latency_sd_s: 0.003
    sensors.mount_height_sd_ratio: 0.003
    sensors.mount_position_sd_m: 0.002
    sensors.robot_sd_m: 0.08
    # Learned by `pitchsense calibrate sensors`, through scripts/calibrate-platform.
    sensors:
      elevation_sd_rad: 0.00195
      bearing_sd_rad: 0.00229
      range_sd_share: 0.0
      min_position_sd_m: 0.00103
      shake_tilt_sd_rad: 0.00623
      shake_yaw_sd_rad: 0.00597
      shake_decay_s: 0.18
      mount_tilt_sd_rad: 0.00129
      mount_yaw_sd_rad: 0.00385
      covariance_scale: 1.5
    odometry:
      lag_s: 0.0
      distance_scale: 0.984
      turn_scale: 0.96
      distance_scale_sd: 0.0865
      turn_scale_sd: 0.0265
      drift_sd_radpm: 0.0157
      drift_sd_radps: 0.000242
      position_var_per_m: 0.000581
      position_var_per_s: 3.71e-08
      lateral_variance_ratio: 1.0
      heading_var_per_rad: 0.000762
      heading_var_per_m: 0.0003
      heading_var_per_s: 2.87e-07

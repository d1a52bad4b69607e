# The simulator's humanoid: about a metre tall, with a wide-angle camera on a panning head.
/**:
  ros__parameters:
    format_version: 2
    game:
      field: hsl-s
      ball_radius_m: 0.095
      robot_radius_m: 0.2
      max_speed_mps: 0.6
      max_opponents: 3
    team:
      size: 3
    field_detector:
      foot_to_centre_m: 0.12
    ball_filter:
      landmark_confusion_probability: 0.02
      speed_sd_mps: 0.7
      velocity_decay_s: 1.0
      maneuver_sd_mps: 1.5
      maneuver_rate_per_s: 0.3
      existence_half_life_s: 3.0
    opponent_tracker:
      speed_sd_mps: 0.3
      existence_half_life_s: 4.0
      shared_sd_m: 0.07
    sensors.map_sd_m: 0.003
    sensors.stamp_jitter_sd_s: 0.0
    sensors.mount_position_sd_m: 0.002
    sensors.robot_sd_m: 0.06
    # Learned by `pitchsense calibrate sensors`, except covariance_scale, and the simulator's own orientation noise and lag.
    sensors:
      elevation_sd_rad: 0.000133
      bearing_sd_rad: 0.000571
      range_sd_share: 0.0
      min_position_sd_m: 0.0005
      shake_tilt_sd_rad: 0.005
      shake_yaw_sd_rad: 0.005
      shake_decay_s: 0.01
      covariance_scale: 1.5
    odometry:
      lag_s: 0.0
      distance_scale: 0.964
      turn_scale: 0.992
      distance_scale_sd: 0.0206
      turn_scale_sd: 0.0601
      drift_sd_radpm: 0.0472
      position_var_per_m: 0.000428
      position_var_per_s: 2.94e-05
      lateral_variance_ratio: 1.0
      heading_var_per_rad: 0.00272
      heading_var_per_m: 0.000119
      heading_var_per_s: 0.0001

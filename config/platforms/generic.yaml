# A robot of unknown make. The defaults of `sensors` and `odometry` are neutral and wide, and the localizer
# estimates the rest.
/**:
  ros__parameters:
    format_version: 2
    ball_filter:
      landmark_confusion_probability: 0.2
      speed_sd_mps: 0.4
      velocity_decay_s: 1.3
      maneuver_sd_mps: 1.5
      maneuver_rate_per_s: 0.2
      mean_moving_time_s: 3.0
    opponent_tracker:
      shared_sd_m: 0.05

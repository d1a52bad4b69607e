/**:
  ros__parameters:
    format_version: 1
    platform: nao
    without_stages:
    - game_controller
    game:
      field: spl
      ball_radius_m: 0.0500225
      robot_radius_m: 0.150051
      max_speed_mps: 0.401372
      max_opponents: 6
    team:
      id: 1
      player: 2
      size: 6
      link: lan
      key: ''
      budget_share: 0.900014
      message_bytes: 17
    network:
      address: 127.255.255.255
      port: 1
      reliable_sensors: false
    frames:
      map: map
      odom: odom
      base: base_footprint
    topics:
      odometry: odom
    camera:
      name: camera
      image_topic: camera/image_raw
      info_topic: camera/camera_info
      source: ''
      calibration: ''
      frame_id: camera_optical_frame
      rate_hz: 30.0
      loop: false
      width_px: 640
      height_px: 480
      compressed: false
      mount_xyz_m: null
      mount_rpy_deg:
      - 0.0
      - 0.0
      - 0.0
      correction:
        roll_deg: 0.0
        pitch_deg: 0.0
        yaw_deg: 0.0
        height_m: 0.0
    sensors:
      max_range_m: 6.02184
      elevation_sd_rad: 0.0021601
      bearing_sd_rad: 0.00242083
      range_sd_share: 0.000653827
      floor_sd_m: 0.00204895
      robot_sd_m: 0.050912
      shake_tilt_sd_rad: 0.0151824
      shake_yaw_sd_rad: 0.0101881
      shake_decay_s: 0.236225
      mount_tilt_sd_rad: 0.0025975
      mount_yaw_sd_rad: 0.00325781
      covariance_scale: 2.44792
      range_scale: 1.00103
      range_scale_per_rad2: 0.00104
      range_offset_m: 0.00105
    odometry:
      lag_s: 0.00106
      distance_scale: 0.906172
      turn_scale: 0.938148
      distance_scale_sd: 0.121413
      turn_scale_sd: 0.0448013
      drift_sd_radpm: 0.0199335
      drift_sd_radps: 0.00177014
      position_var_per_m: 0.00213886
      position_var_per_s: 0.00114344
      sideways_share: 1.40989
      heading_var_per_rad: 0.00221877
      heading_var_per_m: 0.00223875
      heading_var_per_s: 0.00187218
      max_turn_radps: 8.04998
      away_s: 1.0708
    ball_detector:
      model: default
      threshold: 0.300854
      size_tolerance: 1.46052
      aloft_px: 35.0418
      aloft_threshold: 0.950062
      size_range_px: null
    ball_tracker:
      paper: false
      particles: 451
      renewed_share: 0.101032
      answer_share: 0.20104
      penalty: 0.0512314
      roundness_gain: 6.03168
      position_sd_radii: 0.206384
      velocity_sd_radii_per_s: 3.12998
      size_sd_share: 0.0512825
      keep_threshold: 0.0812512
      memory_s: 0.712741
      radius_sd_share: 0.063731
      unresolved_shake_share: 0.251043
    field_detector:
      line_threshold: 0.40084
      most_line_points: 61
      landmark_model: default
      landmark_threshold: 0.800286
      landmark_sd_m: 0.00842992
      landmark_sd_rad: 0.00164283
      foot_sd_rad: 0.00414016
      foot_to_centre_m: 0.0613818
      robots:
        model: default
        threshold: 0.301043
        range_m: 7.1395
        most_verified: 9
        teammate_jerseys: null
        opponent_jerseys: null
    kalman_localizer:
      start_pose:
      - -1.0
      - 0.5
      - 0.1
      hint_sd_m: 0.20279
      hint_sd_rad: 0.101404
      max_line_points: 31
      lost_below_share: 0.351027
      recent_percepts: 101
      lost_above_sd_m: 1.0144
      idle_s: 0.151368
      max_latency_s: 1.00162
      filters: kalman
    particle_localizer:
      particles: 61
      fresh_particles: 17
      proposals: 801
      period_s: 0.198033
      doubt_below_share: 0.700504
      settle_updates: 6
      settle_share: 0.980034
      start_poses: null
      returns: anywhere
    observation_filter:
      ignore_balls: ''
      ignore_robots: ''
    ball_filter:
      speed_sd_mps: 0.167237
      velocity_decay_s: 1.40331
      abrupt_sd_mps: 0.734161
      abrupt_per_s: 0.117622
      still_s: 9.05968
      moving_s: 4.0746
      wander_m2ps: 0.00200964
      hypotheses: 9
      scans: 17
      least_likelihood: 0.00483448
      gate: 16.1554
      detection: 0.500911
      detection_range_m: 3.54955
      clutter_per_m2: 0.0287812
      birth_per_m2: 0.0193991
      lookalike_rate: 0.20152
      lifetime_s: 31.0887
      least_chance: 0.600768
      margin_m: 0.608492
      shared_error_factor: 1.59409
      shared_sd_m: 0.0079383
    opponent_tracker:
      speed_sd_mps: 0.139365
      velocity_decay_s: 4.11032
      abrupt_sd_mps: 0.189303
      abrupt_per_s: 0.119701
      still_s: 9.184
      moving_s: 11.1859
      wander_m2ps: 0.0022196
      hypotheses: 9
      scans: 17
      least_likelihood: 0.00504385
      gate: 16.173
      detection: 0.501014
      detection_range_m: 4.05408
      clutter_per_m2: 0.0308791
      birth_per_m2: 0.021499
      lookalike_rate: 0.301477
      lifetime_s: 31.2084
      least_chance: 0.600852
      margin_m: 0.609416
      shared_error_factor: 3.10105
      shared_sd_m: 0.0370844
      keeper_liveliness: 0.101953
    team_fusion:
      least_trust: 0.900218
      yield_after_s: 4.12264
      teammate_kept_s: 12.1056
    game_controller:
      port: 3839
      reply: true
    recorder:
      enabled: true
      folder: recordings
      max_mb: 2748.88
      image_every_s: 2262.0

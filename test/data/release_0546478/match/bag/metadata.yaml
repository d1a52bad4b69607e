rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    pitchsense_format_version: '1'
  duration:
    nanoseconds: 100000000
  files:
  - duration:
      nanoseconds: 100000000
    message_count: 156
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 156
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 15
    topic_metadata:
      name: /tf
      offered_qos_profiles: []
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 2
    topic_metadata:
      name: /robot1/ball_candidates
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallCandidates
      type_description_hash: 
        RIHS01_c2aa4bc6cb251ff14204349bf7dafe4fed5c103ac81eca8046e8955b31db1574
  - message_count: 2
    topic_metadata:
      name: /robot1/ball_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallPercepts
      type_description_hash: 
        RIHS01_61aab5e3a539fd54dc9be872c54d72cd10ab52d8eeb985afd4121eb68feec505
  - message_count: 2
    topic_metadata:
      name: /robot1/field_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/FieldPercepts
      type_description_hash: 
        RIHS01_27bff5838bd6f5e8cdbaf77e1f630721ec519b4a8aebcac54b8765dde884f2a5
  - message_count: 3
    topic_metadata:
      name: /robot1/pose_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseBelief
      type_description_hash: 
        RIHS01_6b3912d1f70ce47f06c6d41c2737ecef1b8867cdd99e4e5f05d0fd5e4a0ac6e0
  - message_count: 1
    topic_metadata:
      name: /robot1/pose_modes
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseModes
      type_description_hash: 
        RIHS01_f57805187b3f27aba7cae6e0e9f71a7bb53cf16485905a13a4f328f3afa0da48
  - message_count: 3
    topic_metadata:
      name: /robot1/ball_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallBelief
      type_description_hash: 
        RIHS01_774898ec2e72309875067f76ce6fd04f831ee61b1fa547c30344217966bbb0fc
  - message_count: 3
    topic_metadata:
      name: /robot1/opponent_tracks
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/OpponentTracks
      type_description_hash: 
        RIHS01_e0ab24805b423c67763ff4e1162fa854628c69bca91c38b1014f4c608543ed0a
  - message_count: 3
    topic_metadata:
      name: /robot1/team/own_report
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot1/team/heard_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot1/team/trusted_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 1
    topic_metadata:
      name: /robot1/team/side_verdict
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/SideVerdict
      type_description_hash: 
        RIHS01_56ce2c203a6cfbab9d998dc6ad782a31ad6988c85ce2c9a0b25de6e61621ee57
  - message_count: 3
    topic_metadata:
      name: /robot1/world
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/World
      type_description_hash: 
        RIHS01_63462d132e4595d84288c04673ae236c423972c61125969e9c650f4f42ae8f4f
  - message_count: 3
    topic_metadata:
      name: /robot1/pose
      offered_qos_profiles: []
      serialization_format: cdr
      type: geometry_msgs/msg/PoseWithCovarianceStamped
      type_description_hash: 
        RIHS01_26432f9803e43727d3c8f668d1fdb3c630f548af631e2f4e31382371bfea3b6e
  - message_count: 3
    topic_metadata:
      name: /robot1/markers
      offered_qos_profiles: []
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 2
    topic_metadata:
      name: /robot2/ball_candidates
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallCandidates
      type_description_hash: 
        RIHS01_c2aa4bc6cb251ff14204349bf7dafe4fed5c103ac81eca8046e8955b31db1574
  - message_count: 2
    topic_metadata:
      name: /robot2/ball_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallPercepts
      type_description_hash: 
        RIHS01_61aab5e3a539fd54dc9be872c54d72cd10ab52d8eeb985afd4121eb68feec505
  - message_count: 2
    topic_metadata:
      name: /robot2/field_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/FieldPercepts
      type_description_hash: 
        RIHS01_27bff5838bd6f5e8cdbaf77e1f630721ec519b4a8aebcac54b8765dde884f2a5
  - message_count: 3
    topic_metadata:
      name: /robot2/pose_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseBelief
      type_description_hash: 
        RIHS01_6b3912d1f70ce47f06c6d41c2737ecef1b8867cdd99e4e5f05d0fd5e4a0ac6e0
  - message_count: 1
    topic_metadata:
      name: /robot2/pose_modes
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseModes
      type_description_hash: 
        RIHS01_f57805187b3f27aba7cae6e0e9f71a7bb53cf16485905a13a4f328f3afa0da48
  - message_count: 3
    topic_metadata:
      name: /robot2/ball_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallBelief
      type_description_hash: 
        RIHS01_774898ec2e72309875067f76ce6fd04f831ee61b1fa547c30344217966bbb0fc
  - message_count: 3
    topic_metadata:
      name: /robot2/opponent_tracks
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/OpponentTracks
      type_description_hash: 
        RIHS01_e0ab24805b423c67763ff4e1162fa854628c69bca91c38b1014f4c608543ed0a
  - message_count: 3
    topic_metadata:
      name: /robot2/team/own_report
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot2/team/heard_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot2/team/trusted_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 1
    topic_metadata:
      name: /robot2/team/side_verdict
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/SideVerdict
      type_description_hash: 
        RIHS01_56ce2c203a6cfbab9d998dc6ad782a31ad6988c85ce2c9a0b25de6e61621ee57
  - message_count: 3
    topic_metadata:
      name: /robot2/world
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/World
      type_description_hash: 
        RIHS01_63462d132e4595d84288c04673ae236c423972c61125969e9c650f4f42ae8f4f
  - message_count: 3
    topic_metadata:
      name: /robot2/pose
      offered_qos_profiles: []
      serialization_format: cdr
      type: geometry_msgs/msg/PoseWithCovarianceStamped
      type_description_hash: 
        RIHS01_26432f9803e43727d3c8f668d1fdb3c630f548af631e2f4e31382371bfea3b6e
  - message_count: 3
    topic_metadata:
      name: /robot2/markers
      offered_qos_profiles: []
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 2
    topic_metadata:
      name: /robot3/ball_candidates
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallCandidates
      type_description_hash: 
        RIHS01_c2aa4bc6cb251ff14204349bf7dafe4fed5c103ac81eca8046e8955b31db1574
  - message_count: 2
    topic_metadata:
      name: /robot3/ball_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallPercepts
      type_description_hash: 
        RIHS01_61aab5e3a539fd54dc9be872c54d72cd10ab52d8eeb985afd4121eb68feec505
  - message_count: 2
    topic_metadata:
      name: /robot3/field_percepts
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/FieldPercepts
      type_description_hash: 
        RIHS01_27bff5838bd6f5e8cdbaf77e1f630721ec519b4a8aebcac54b8765dde884f2a5
  - message_count: 3
    topic_metadata:
      name: /robot3/pose_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseBelief
      type_description_hash: 
        RIHS01_6b3912d1f70ce47f06c6d41c2737ecef1b8867cdd99e4e5f05d0fd5e4a0ac6e0
  - message_count: 1
    topic_metadata:
      name: /robot3/pose_modes
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/PoseModes
      type_description_hash: 
        RIHS01_f57805187b3f27aba7cae6e0e9f71a7bb53cf16485905a13a4f328f3afa0da48
  - message_count: 3
    topic_metadata:
      name: /robot3/ball_belief
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/BallBelief
      type_description_hash: 
        RIHS01_774898ec2e72309875067f76ce6fd04f831ee61b1fa547c30344217966bbb0fc
  - message_count: 3
    topic_metadata:
      name: /robot3/opponent_tracks
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/OpponentTracks
      type_description_hash: 
        RIHS01_e0ab24805b423c67763ff4e1162fa854628c69bca91c38b1014f4c608543ed0a
  - message_count: 3
    topic_metadata:
      name: /robot3/team/own_report
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot3/team/heard_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 6
    topic_metadata:
      name: /robot3/team/trusted_reports
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/TeamReport
      type_description_hash: 
        RIHS01_274439637144d42186f43603107a5f8123a4daca3acb22bbe989cfdee3b441b4
  - message_count: 1
    topic_metadata:
      name: /robot3/team/side_verdict
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/SideVerdict
      type_description_hash: 
        RIHS01_56ce2c203a6cfbab9d998dc6ad782a31ad6988c85ce2c9a0b25de6e61621ee57
  - message_count: 3
    topic_metadata:
      name: /robot3/world
      offered_qos_profiles: []
      serialization_format: cdr
      type: pitchsense/msg/World
      type_description_hash: 
        RIHS01_63462d132e4595d84288c04673ae236c423972c61125969e9c650f4f42ae8f4f
  - message_count: 3
    topic_metadata:
      name: /robot3/pose
      offered_qos_profiles: []
      serialization_format: cdr
      type: geometry_msgs/msg/PoseWithCovarianceStamped
      type_description_hash: 
        RIHS01_26432f9803e43727d3c8f668d1fdb3c630f548af631e2f4e31382371bfea3b6e
  - message_count: 3
    topic_metadata:
      name: /robot3/markers
      offered_qos_profiles: []
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 2
    topic_metadata:
      name: /robot1/odom
      offered_qos_profiles: []
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 2
    topic_metadata:
      name: /robot1/camera/camera_info
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 2
    topic_metadata:
      name: /robot1/camera/image_raw/compressed
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 2
    topic_metadata:
      name: /robot2/odom
      offered_qos_profiles: []
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 2
    topic_metadata:
      name: /robot2/camera/camera_info
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 2
    topic_metadata:
      name: /robot2/camera/image_raw/compressed
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 2
    topic_metadata:
      name: /robot3/odom
      offered_qos_profiles: []
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 2
    topic_metadata:
      name: /robot3/camera/camera_info
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 2
    topic_metadata:
      name: /robot3/camera/image_raw/compressed
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  version: 9

# One robot's parameters: `pitchsense init` writes such a file. Pass it as params:=FILE.
# docs/parameters.md lists them all.
/**:
  ros__parameters:
    format_version: 2
    # platform: nao  # Or msl, or a file of your own. Without one, the sensor models start neutral and wide.
    team:
      id: 0
      player: 1
    # network:
    #   address: 10.0.255.255  # Your team network's broadcast address. Without it, packets stay on this machine.
    # camera:
    #   source: /dev/video0
    #   calibration: camera_info.yaml
    #   mount_xyz_m: [0.1, 0.0, 0.6]  # For a camera that does not move, in place of /tf.
    #   mount_rpy_deg: [0.0, 20.0, 0.0]
    #   second: {name: camera_bottom}  # docs/camera.md has more.

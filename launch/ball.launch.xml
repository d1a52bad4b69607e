<launch>
  <arg name="source" description="A V4L2 device, a video file or an image directory."/>
  <arg name="namespace" default="robot1" description="Namespace of all nodes and topics."/>
  <arg name="rate_hz" default="30.0" description="Frame rate."/>
  <arg name="loop" default="false" description="Restart playback of a file or directory at its end."/>
  <arg name="model" default="default" description="Name of a bundled model set, or the path of a ball model."/>

  <group>
    <push_ros_namespace namespace="$(var namespace)"/>
    <node pkg="pitchsense" exec="camera" name="camera" output="screen">
      <param name="camera.source" value="$(var source)" type="str"/>
      <param name="camera.rate_hz" value="$(var rate_hz)"/>
      <param name="camera.loop" value="$(var loop)"/>
    </node>
    <node pkg="pitchsense" exec="ball_detector" name="ball_detector" output="screen">
      <param name="ball_detector.model" value="$(var model)" type="str"/>
    </node>
    <node pkg="pitchsense" exec="ball_tracker" name="ball_tracker" output="screen">
      <param name="ball_detector.model" value="$(var model)" type="str"/>
    </node>
  </group>
</launch>

<launch>
  <arg name="namespace" default="robot1" description="Namespace of this robot's nodes and topics."/>
  <arg name="params" default="$(find-pkg-share pitchsense)/config/robot.yaml" description="This robot's parameter file."/>
  <arg name="composed" default="false" description="Run every stage in one process."/>
  <arg name="camera" default="false"
       description="Start the camera node for camera.source. The composed node captures by itself if that is set."/>
  <arg name="use_sim_time" default="false" description="Use the time on /clock, and keep team packets on loopback."/>
  <arg name="rviz" default="false" description="Show this robot's world in rviz2."/>

  <group>
    <push_ros_namespace namespace="$(var namespace)"/>
    <node pkg="pitchsense" exec="composed" name="composed" output="screen" respawn="true" if="$(var composed)">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
      <param from="$(var params)"/>
    </node>
    <group unless="$(var composed)">
      <node pkg="pitchsense" exec="camera" name="camera" output="screen" respawn="true" if="$(var camera)">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="ball_detector" name="ball_detector" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="ball_tracker" name="ball_tracker" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="field_detector" name="field_detector" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="kalman_localizer" name="kalman_localizer" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="particle_localizer" name="particle_localizer" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="ball_filter" name="ball_filter" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="opponent_tracker" name="opponent_tracker" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="team_fusion" name="team_fusion" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="team_link" name="team_link" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="game_controller" name="game_controller" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
      <node pkg="pitchsense" exec="recorder" name="recorder" output="screen" respawn="true">
        <param name="use_sim_time" value="$(var use_sim_time)"/>
        <param from="$(var params)"/>
      </node>
    </group>
    <node pkg="rviz2" exec="rviz2" name="rviz" args="-d $(find-pkg-share pitchsense)/config/world.rviz" if="$(var rviz)">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
    </node>
  </group>
</launch>

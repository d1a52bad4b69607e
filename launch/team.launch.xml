<launch>
  <arg name="rviz" default="true" description="Show robot 1's world in rviz2."/>
  <arg name="params" default="$(find-pkg-share pitchsense)/config/simulated_team.yaml"
       description="A parameter file for all three robots, applied over config/simulated_team.yaml."/>
  <arg name="team_id" default="0" description="team.id, unless the parameter file sets it."/>

  <node pkg="pitchsense" exec="simulator" name="simulator" output="screen"/>
  <set_parameters_from_file filename="$(find-pkg-share pitchsense)/config/simulated_team.yaml"/>
  <set_parameter name="team.id" value="$(var team_id)"/>
  <group>
    <include file="$(find-pkg-share pitchsense)/launch/robot.launch.xml">
      <arg name="namespace" value="robot1"/>
      <arg name="params" value="$(var params)"/>
      <arg name="composed" value="true"/>
      <arg name="use_sim_time" value="true"/>
      <arg name="rviz" value="$(var rviz)"/>
    </include>
  </group>
  <group>
    <include file="$(find-pkg-share pitchsense)/launch/robot.launch.xml">
      <arg name="namespace" value="robot2"/>
      <arg name="params" value="$(var params)"/>
      <arg name="composed" value="true"/>
      <arg name="use_sim_time" value="true"/>
      <arg name="rviz" value="false"/>
    </include>
  </group>
  <group>
    <include file="$(find-pkg-share pitchsense)/launch/robot.launch.xml">
      <arg name="namespace" value="robot3"/>
      <arg name="params" value="$(var params)"/>
      <arg name="composed" value="true"/>
      <arg name="use_sim_time" value="true"/>
      <arg name="rviz" value="false"/>
    </include>
  </group>
</launch>

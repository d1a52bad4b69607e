<?xml version="1.0"?>
<package format="3">
  <name>booster_interface</name><version>0.1.0</version>
  <description>A stand-in for the vendor's package, with the layout of its odometry message</description>
  <maintainer email="maintainers@pitchsense.invalid">pitchsense maintainers</maintainer><license>MIT</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>

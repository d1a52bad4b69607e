cmake_minimum_required(VERSION 3.20)
project(pitchsense)

include(cmake/ros_wheels.cmake)
ros_wheels_prefix()
find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)
ros_wheels_fix_targets()

file(GLOB MSGS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${MSGS} DEPENDENCIES std_msgs)
ros_wheels_use_unity_build()

# Without the bridge, the nodes run in the distribution's own Python, which then needs the libraries in pyproject.toml.
if(Python3_VERSION MATCHES "^3\\.14\\.")
  set(PITCHSENSE_BRIDGE_DEFAULT OFF)
else()
  set(PITCHSENSE_BRIDGE_DEFAULT ON)
endif()
option(PITCHSENSE_BRIDGE "Install only the bridge, for a worker that is installed separately" ${PITCHSENSE_BRIDGE_DEFAULT})

set(NODE_SCRIPT scripts/node)
if(SKBUILD)
  # tf2_msgs is not among the ROS wheels, so a wheel of ours brings its one message along.
  include(ExternalProject)
  ExternalProject_Add(tf2_msgs_standin SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/compat/tf2_msgs
    CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=${CMAKE_BINARY_DIR}/tf2 -DPYTHON_INSTALL_DIR=py
      -DPython3_EXECUTABLE=${Python3_EXECUTABLE} -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
      -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DBUILD_TESTING=OFF)
  install(DIRECTORY ${CMAKE_BINARY_DIR}/tf2/lib ${CMAKE_BINARY_DIR}/tf2/share DESTINATION .)
  install(DIRECTORY ${CMAKE_BINARY_DIR}/tf2/py/tf2_msgs DESTINATION ${PYTHON_INSTALL_DIR})
elseif(PITCHSENSE_BRIDGE)
  set(NODE_SCRIPT scripts/bridged-node)
  configure_file(scripts/bridge.in bridge @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/bridge DESTINATION lib/${PROJECT_NAME})
  install(DIRECTORY src/${PROJECT_NAME}/bridge DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
    PATTERN __pycache__ EXCLUDE)
  # The workspace is on PYTHONPATH. As a namespace package, it does not hide the worker's package of the same name.
  install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/__init__.py\")")
else()
  # rosidl has installed the package's __init__.py and msg/; our modules go beside them.
  install(DIRECTORY src/${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
    PATTERN __pycache__ EXCLUDE)
  install(PROGRAMS scripts/pitchsense DESTINATION bin)
endif()

# One script serves every node of the launch file: it starts the one that it is named after.
file(STRINGS launch/robot.launch.xml NODES REGEX "<node pkg=\"pitchsense\"")
list(TRANSFORM NODES REPLACE ".* exec=\"([a-z_]+)\".*" "\\1")
foreach(node ${NODES} simulator)
  install(PROGRAMS ${NODE_SCRIPT} DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(DIRECTORY launch config models DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()

cmake_minimum_required(VERSION 3.16)
project(objrec_ros)

# Otherwise ament's --symlink-install warns about the links in objrec_ros/definitions.
install(CODE "cmake_policy(SET CMP0009 NEW)")

set(message_packages geometry_msgs sensor_msgs shape_msgs std_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

# Before Lyrical, ament_python_install_package clashes with the generated package of the same name.
ament_get_python_install_dir(python_dir)
# CMake matches a folder, but --symlink-install only the files in it.
set(without_caches PATTERN __pycache__ EXCLUDE PATTERN __pycache__/* EXCLUDE)
install(DIRECTORY objrec_ros/ DESTINATION ${python_dir}/objrec_ros
  ${without_caches} PATTERN definitions EXCLUDE PATTERN definitions/* EXCLUDE)
# In the source these two are links, which would dangle once installed.
install(DIRECTORY msg/ DESTINATION ${python_dir}/objrec_ros/definitions/objrec_ros)
install(DIRECTORY environment/interfaces/vision_msgs/msg/ DESTINATION ${python_dir}/objrec_ros/definitions/vision_msgs)
install(DIRECTORY config examples launch DESTINATION share/${PROJECT_NAME} ${without_caches})

function(install_command name module)
  configure_file(environment/command.py.in commands/${name} @ONLY)
  foreach(destination lib/${PROJECT_NAME} ${ARGN})
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/commands/${name} DESTINATION ${destination})
  endforeach()
endfunction()

install_command(objrec objrec_ros.cli.main bin)
foreach(node appearance depth moveit_bridge stereo visualizer)
  install_command(${node}_node objrec_ros.nodes.${node}_node)
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

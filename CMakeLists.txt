cmake_minimum_required(VERSION 3.16)
project(objrec_ros)

set(message_packages geometry_msgs sensor_msgs shape_msgs std_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

# Before Lyrical, ament_python_install_package clashes with the generated package of the same name.
ament_get_python_install_dir(python_dir)
install(DIRECTORY objrec_ros/ DESTINATION ${python_dir}/objrec_ros
  PATTERN __pycache__ EXCLUDE PATTERN definitions EXCLUDE)
# In the source these two are links, which would dangle once installed.
install(DIRECTORY msg/ DESTINATION ${python_dir}/objrec_ros/definitions/objrec_ros)
install(DIRECTORY environment/interfaces/vision_msgs/msg/ DESTINATION ${python_dir}/objrec_ros/definitions/vision_msgs)
install(DIRECTORY config examples launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# `env` finds the active virtual environment, which holds the libraries that rosdep lacks.
function(install_command name module)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/written/${name})
  file(WRITE ${script} "#!/usr/bin/env python3\nfrom ${module} import main\n\nmain()\n")
  file(COPY ${script} DESTINATION commands
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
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

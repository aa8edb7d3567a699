# For cell.launch.py. Each entry is a namespace, with the node to run there (depth, stereo or appearance) and any
# argument of that node's launch file. To spread the work, run the launch file on each machine with its own `machine:=`.
overhead:
  node: depth
  machine: cabinet
  camera: realsense
  target_frame: base_link

wrist:
  node: stereo
  machine: arm
  left_image: /wrist/left/image_raw
  right_image: /wrist/right/image_raw
  third_image: /wrist/third/image_raw
  target_frame: base_link

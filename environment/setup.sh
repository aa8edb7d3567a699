# Sourced by ./dev, with $root set. Brings the environment up to date, then enters it.
# Each step is redone only when the files that it depends on change. Progress goes to standard error.

home=$root/.dev/${ROS_DISTRO:-wheels}
venv=$home/venv

fail() { echo "dev: $*" >&2; exit 1; }

# step NAME DESCRIPTION FINGERPRINT: runs the function NAME unless it last succeeded with this fingerprint.
step() {
  [ "$(cat "$home/$1.done" 2>/dev/null)" != "$3" ] || return 0
  echo "dev: $2 (log: $home/$1.log)" >&2
  rm -f "$home/$1.done"
  set +e
  (set -e; "$1") >"$home/$1.log" 2>&1 </dev/null
  local status=$?
  set -e
  [ $status -eq 0 ] || { tail -n 30 "$home/$1.log" >&2; fail "$2 failed"; }
  echo "$3" >"$home/$1.done"
}

fingerprint() { (cd "$root" && { pwd; find "$@" -type f | sort | xargs cat; } | cksum); }

choose_python() {
  if [ -n "${ROS_DISTRO:-}" ]; then
    for python in /usr/bin/python3 python3; do
      "$python" -c 'import rclpy' 2>/dev/null && return
    done
    fail "ROS_DISTRO is $ROS_DISTRO, but python3 cannot import rclpy. Source the distribution's setup.bash."
  fi
  if [ "$(uname -sm)" = "Linux x86_64" ]; then
    for python in python3 python3.12 python3.11 python3.10 python3.13; do
      "$python" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 14))' 2>/dev/null && return
    done
  fi
  fail "ROS's wheels need x86-64 Linux and Python 3.10 to 3.13. Install ROS 2 and source its setup.bash."
}

install_system_packages() {
  local missing=() libraries name
  name=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
  libraries=$(PATH=$PATH:/sbin ldconfig -p)
  command -v g++ >/dev/null && command -v make >/dev/null || missing+=(build-essential)
  command -v cmake >/dev/null || missing+=(cmake)
  "$python" -c 'import ensurepip' 2>/dev/null || missing+=("$name-venv")
  [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || missing+=("$name-dev")
  # Open3D links to these even when it opens no window.
  [[ $libraries == *libGL.so.1* ]] || missing+=(libgl1)
  [[ $libraries == *libEGL.so.1* ]] || missing+=(libegl1)
  [[ $libraries == *libgomp.so.1* ]] || missing+=(libgomp1)
  [[ $libraries == *libusb-1.0.so.0* ]] || missing+=(libusb-1.0-0)
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || fail "install your system's equivalents of: ${missing[*]}"
  echo "dev: installing ${missing[*]} with apt-get" >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
  { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "${missing[@]}"; } >&2
}

install_for_distribution() {
  local wanted=()
  "$venv/bin/python" -c 'import cv_bridge' || wanted+=(cv-bridge)
  "$venv/bin/python" -c 'import colcon_ros, colcon_bash' || wanted+=(colcon-common-extensions)
  # Pinned here too, for a distribution whose NumPy came from pip.
  wanted+=("numpy==$("$python" -c 'import numpy; print(numpy.__version__)')")
  "$venv/bin/python" -m pip install -e "$root" -r "$root/environment/tools.txt" "${wanted[@]}"
}

install_wheels() {
  "$venv/bin/python" -m pip install -e "$root" -r "$root/environment/tools.txt" -r "$root/environment/wheels.txt"
  # The wheels' CMake files name the header folders of the machine that built them.
  local python_headers numpy_headers
  python_headers=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  numpy_headers=$("$venv/bin/python" -c 'import numpy; print(numpy.get_include())')
  find "$venv/share" -name '*.cmake' -exec sed -i -E \
    -e "s|/opt/python/[^\";]*/include/python3\.[0-9]+|$python_headers|g" \
    -e "s|/opt/python/[^\";]*/numpy/_?core/include|$numpy_headers|g" {} +
}

install_python_packages() {
  rm -rf "$home"/{build,install,src,build_package.done}
  if [ -n "${ROS_DISTRO:-}" ]; then
    "$python" -m venv --clear --system-site-packages "$venv"
    install_for_distribution
  else
    "$python" -m venv --clear "$venv"
    install_wheels
  fi
}

declare_missing_interfaces() {
  local templates=$root/environment/interfaces folder package needs
  for folder in "$templates"/*/; do
    package=$(basename "$folder")
    [ -d "$home/src/$package" ] || ! python -c "import $package.msg" 2>/dev/null || continue
    needs=$(cat "$folder"/msg/*.msg | sed -n 's|/.*||p' | sort -u | xargs)
    mkdir -p "$home/src/$package"
    cp -ru "$folder/msg" "$home/src/$package"
    sed "s|@PACKAGE@|$package|; s|@NEEDS@|$needs|" "$templates/CMakeLists.txt.in" >"$home/src/$package/CMakeLists.txt"
    sed "s|@PACKAGE@|$package|; s|@DEPENDS@|$(printf '<depend>%s</depend>' $needs)|" "$templates/package.xml.in" \
      >"$home/src/$package/package.xml"
  done
}

build_package() {
  # CMake refuses to export headers that lie inside a package's source, as the environment's would in the checkout.
  mkdir -p "$home/src/objrec_ros"
  ln -sf "$root"/{CMakeLists.txt,package.xml,config,environment,examples,launch,msg,objrec_ros,srv} "$home/src/objrec_ros"
  declare_missing_interfaces
  cd "$home"
  python -m colcon build --merge-install --symlink-install --base-paths src \
    --cmake-args -DBUILD_TESTING=OFF "-DPython3_EXECUTABLE=$venv/bin/python"
}

mkdir -p "$home"
touch "$root/.dev/COLCON_IGNORE"
exec {lock}>"$home/lock"
flock "$lock"

packages=$(fingerprint setup.py objrec_ros/requirements.py environment/{tools,wheels}.txt)
if [ "$(cat "$home/install_python_packages.done" 2>/dev/null)" != "$packages" ]; then
  choose_python
  install_system_packages
fi
step install_python_packages "installing Python packages" "$packages"

export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
if [ -z "${ROS_DISTRO:-}" ]; then
  export AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
fi
step build_package "building the messages" \
  "$(fingerprint CMakeLists.txt package.xml msg srv environment/{interfaces,command.py.in}) $(cd "$root" && ls config/* {examples,launch}/*.py | cksum)"
exec {lock}>&-

source "$home/install/local_setup.bash"
# The checkout comes first, so that edits and new files count with no rebuild.
export PYTHONPATH=$root:$PYTHONPATH PATH=$home/install/lib/objrec_ros:$PATH

#!/usr/bin/env bash
# Builds pitchsense with colcon into the directory $1, against the ROS that the shell has sourced.
# Afterwards, `. $1/setup.bash` makes it usable. The Dockerfile runs this, and so can a machine without Docker.
set -eo pipefail
prefix=$(realpath -m "${1:?usage: install.sh PREFIX}")
project=$(realpath "$(dirname "$0")/..")

# The Python libraries go in a directory of their own, ahead of the older ones that a distribution carries.
python3 -m venv "$prefix/pip"
python3 - "$project/pyproject.toml" >"$prefix/requirements.txt" <<'PYTHON'
import sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
print(*(line for line in project["dependencies"] + project["optional-dependencies"]["lab"] if not line.startswith("ros-")), sep="\n")
PYTHON
"$prefix/pip/bin/pip" install --quiet --upgrade --target "$prefix/libraries" -r "$prefix/requirements.txt"

colcon --log-base "$prefix/log" build --paths "$project" --build-base "$prefix/build" --install-base "$prefix/install" \
  --cmake-args -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF
rm -rf "${prefix:?}"/{pip,log,build}

cat >"$prefix/setup.bash" <<SETUP
. "$prefix/install/setup.bash"
export PYTHONPATH="$prefix/libraries:\$PYTHONPATH"
SETUP

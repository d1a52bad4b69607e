# From the project's root: docker buildx build --platform linux/amd64,linux/arm64 -f docker/Dockerfile -t pitchsense .
FROM ros:lyrical-ros-base
COPY . /src/pitchsense
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv && rm -rf /var/lib/apt/lists/* \
 && bash -c '. /opt/ros/lyrical/setup.bash && /src/pitchsense/docker/install.sh /opt/pitchsense'
# Kernels are compiled for the host's processor, at the first start. A volume keeps them, and the flight recordings.
ENV NUMBA_CACHE_DIR=/data/kernels ROS_HOME=/data
VOLUME /data
ENTRYPOINT ["bash", "-c", ". /opt/pitchsense/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "pitchsense", "robot.launch.xml", "composed:=true"]

from concurrent.futures import ThreadPoolExecutor

from sensor_msgs.msg import Image

from pitchsense.tools.diagnostics.ros.graph_snapshot import capture_graph_snapshot


def test_snapshot_waits_for_a_camera_that_is_discovered_late(ros, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(ros.domain_id))
    with ThreadPoolExecutor() as pool:
        snapshot = pool.submit(capture_graph_snapshot, 0.1, None)
        ros.spin_for(4)  # Longer than one announcement period of Fast DDS.
        publisher = ros.node.create_publisher(Image, "/camera/image_raw", 1)
        ros.wait_until(snapshot.done, lambda: publisher.publish(Image()))
    assert snapshot.result().list_received_topics("Image") == ["/camera/image_raw"]

"""How a Node delivers messages, on rclpy in its own process. The bridge runs the same transport."""

from std_msgs.msg import String

from pitchsense.bridge.interface import Qos
from pitchsense.conversions import messages


def test_batched_messages_are_all_delivered_before_those_of_another_topic(ros):
    node, received = ros.open_node(), []

    def on_message(message):
        received.append(message.deserialize().data)

    subscriptions = [
        node.create_subscription(messages.String, "image", on_message, Qos(10)),
        node.create_subscription(messages.String, "pose", on_message, Qos(10, batch_period_s=1000)),
    ]
    image_publisher, pose_publisher = (ros.node.create_publisher(String, topic, 10) for topic in ("image", "pose"))
    ros.wait_until(lambda: all(each.count_publishers() for each in subscriptions))
    ros.wait_until(lambda: image_publisher.get_subscription_count() and pose_publisher.get_subscription_count())
    pose_publisher.publish(String(data="pose 0"))
    ros.wait_until(lambda: received)

    for publisher, text in (image_publisher, "image"), (pose_publisher, "pose 1"), (pose_publisher, "pose 2"):
        publisher.publish(String(data=text))
        assert publisher.wait_for_all_acked()
    node.spin_once()
    assert received == ["pose 0", "pose 1", "pose 2", "image"]


def test_type_whose_package_is_not_installed_has_no_class(ros):
    assert ros.open_node().load_message_class("absent_msgs/msg/Absent") is None

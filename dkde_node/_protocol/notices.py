"""Warnings for the operator, which clear themselves once their cause stops recurring."""

from dkde_node import _limits as limits


class Notices:
    def __init__(self) -> None:
        self._by_topic: dict[str, tuple[str, float]] = {}

    def post(self, topic: str, text: str, now: float) -> None:
        self._by_topic.pop(topic, None)
        self._by_topic[topic] = text, now
        if len(self._by_topic) > limits.MAX_WARNINGS:
            del self._by_topic[next(iter(self._by_topic))]

    def clear(self, topic: str) -> None:
        self._by_topic.pop(topic, None)

    def since(self, moment: float) -> dict[str, str]:
        return {topic: text for topic, (text, at) in sorted(self._by_topic.items()) if at > moment}

"""The streams that running operations share. With none running, the devices have them all back."""

from collections import defaultdict
from collections.abc import Iterable

from rutile.devices.base import Device
from rutile.devices.queues import LOCK, Queue

MOST_STREAMS = 32  # of a device. A GPU has no more connections to the host than that.

_users: defaultdict[Device, dict[Queue, int]] = defaultdict(dict)  # the one that was lent longest ago comes first


def take(device: Device) -> Queue:
    with LOCK:
        users = _users[device]
        queue = device.take_queue() if len(users) < MOST_STREAMS else next(iter(users))
        users[queue] = users.pop(queue, 0) + 1
    return queue


def give_back(queues: Iterable[Queue]) -> None:
    """Once for each `take`."""
    with LOCK:
        for queue in queues:
            users = _users[queue.device]
            users[queue] -= 1
            if not users[queue]:
                del users[queue]
                queue.device.give_back(queue)

"""Bugs to plant in the runtime, to show that the fuzzer would catch their like. Each takes a `setattr`."""

from rutile.devices.allocations import Allocation
from rutile.devices.base import Device
from rutile.devices.cuda.memory import Pool
from rutile.devices.cuda.queues import CudaQueue
from rutile.devices.cuda.signals import CudaSignal
from rutile.runtime import ordering


def ordering_is_off(patch):
    patch(ordering, "conflicts", lambda accesses: [])


def only_the_last_reader_counts(patch):
    note = Allocation.note

    def forgetful(self, low, high, writes, mark):
        if not writes:
            self.uses[:] = [use for use in self.uses if use.writes or use.low < low or high < use.high]
        note(self, low, high, writes, mark)

    patch(Allocation, "note", forgetful)


def a_write_stands_for_all_that_it_meets(patch):
    note = Allocation.note

    def forgetful(self, low, high, writes, mark):
        if writes:
            self.uses[:] = [use for use in self.uses if use.high <= low or high <= use.low]
        note(self, low, high, writes, mark)

    patch(Allocation, "note", forgetful)


def the_host_takes_no_turns(patch):
    patch(ordering.Turn, "__enter__", lambda self: None)


def streams_are_not_given_back(patch):
    patch(Device, "give_back", lambda self, queue: None)


def frees_are_not_ordered(patch):
    free = Pool._free
    patch(Pool, "_free", lambda self, address, uses, *rest: free(self, address, [], *rest))


def pinned_memory_is_not_kept(patch):
    patch(CudaQueue, "keep", lambda self, objects: None)


def the_quick_path_is_not_ordered(patch):
    patch(ordering, "settle", lambda queue, read, written: queue.is_lazy)


def memory_is_not_freed(patch):
    patch(Pool, "_free", lambda *_: True)


def events_are_not_reused(patch):
    patch(CudaSignal, "__del__", lambda self: None)


def _by_name(*plants):
    return {plant.__name__: plant for plant in plants}


ON_ANY_DEVICE = _by_name(
    ordering_is_off,
    only_the_last_reader_counts,
    a_write_stands_for_all_that_it_meets,
    the_host_takes_no_turns,
    streams_are_not_given_back,
)
PLANTS = ON_ANY_DEVICE | _by_name(
    frees_are_not_ordered,
    pinned_memory_is_not_kept,
    the_quick_path_is_not_ordered,
    memory_is_not_freed,
    events_are_not_reused,
)

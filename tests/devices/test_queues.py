import threading

from rutile.devices.queues import HostSignal, Signal
from tests.holding import PATIENCE, ended_by_silent_ctrl_c


def test_a_ctrl_c_that_wakes_no_thread_still_ends_a_wait(monkeypatch):
    monkeypatch.setattr(Signal, "was_interrupted", False)
    signal = HostSignal()
    with ended_by_silent_ctrl_c(signal.set):
        signal.wait()
    assert not signal.is_set()


def test_a_signal_wakes_every_waiter_and_may_be_set_again():
    signal = HostSignal()
    waiters = [threading.Thread(target=signal.wait, daemon=True) for _ in range(4)]
    for waiter in waiters:
        waiter.start()
    waiters[0].join(0.02)
    assert all(waiter.is_alive() for waiter in waiters)
    signal.set()
    signal.set()
    for waiter in waiters:
        waiter.join(PATIENCE)
    assert not any(waiter.is_alive() for waiter in waiters)

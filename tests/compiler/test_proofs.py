import pytest

import rutile as rt
from rutile import atomic, block, i32, thread
from tests.prove.verdicts import launch_of, zeros
from tests.support import marked_line


def statuses(function, *args, **shape):
    ledger = launch_of(function, **shape).check(*args)
    return ledger["races"].status, ledger["barriers"].status


def fill(out):
    out[thread.index_1d()] = 1  # here


def test_the_ledger_of_a_plain_kernel():
    out, launch = zeros(), launch_of(fill)
    ledger = launch.check(out)
    assert not out.any()
    assert {name: row.status for name, row in ledger.items()} == {
        **dict.fromkeys(["ownership", "races", "barriers"], "proved"),
        "bounds": "checked at launch",
        **dict.fromkeys(["compiler", "algorithm", "application"], "not examined"),
    }
    assert str(marked_line(fill)) in ledger["bounds"].detail
    assert [line.split()[0] for line in str(ledger).splitlines()] == list(ledger)
    assert launch.compile(out).ledger == ledger
    with pytest.raises(KeyError, match="did you mean `races`"):
        ledger["race"]


def test_bounds_with_nothing_to_check():
    def constant_index():
        thread.local(2, i32)[1] = 0

    def no_arrays():
        pass

    assert launch_of(no_arrays).check()["bounds"].status == "proved"
    assert launch_of(constant_index).check()["ownership"].detail == "writes no argument"


def test_unsafe_waives_races_between_accesses_inside_it():
    def flag(out):
        with rt.unsafe("every thread writes the same"):  # here
            out[0] = 1
        with rt.unsafe("and again"):
            out[0] = 1

    out, launch = zeros(), launch_of(flag)
    ledger = launch.check(out)
    assert statuses(flag, out) == ("assumed", "proved")
    assert f"line {marked_line(flag)}: every thread writes the same" in ledger["races"].detail
    assert "and again" in ledger["races"].detail
    launch(out)
    assert out[0] == 1


def test_unsafe_reaches_into_calls_and_ends_with_its_block():
    def first(out):
        out[0] = 1

    def inside(out):
        with rt.unsafe("all write 1"):
            first(out)

    def one_outside(out):
        inside(out)
        out[1 + thread.index_1d()] = out[0]

    assert statuses(inside, zeros()) == ("assumed", "proved")
    with pytest.raises(rt.RaceError):
        launch_of(one_outside).check(zeros())


def test_unsafe_waives_neither_bounds_nor_ownership():
    def stray(out):
        with rt.unsafe("no matter"):
            out[len(out)] = 1

    def borrowed(out: rt.Array[i32]):
        stray(out)

    with pytest.raises(IndexError):
        launch_of(stray)(zeros())
    with pytest.raises(rt.OwnershipError):
        launch_of(borrowed).check(zeros())


def test_an_assumed_barrier_orders_what_is_around_it():
    def reverse(flags, out):
        s, t = block.shared(8, i32), thread.idx.x
        s[t] = t
        with rt.unsafe("the threads meet at one barrier or the other"):
            if flags[t]:
                block.sync()
            else:
                block.sync()
        out[thread.index_1d()] = s[7 - t]

    out = zeros(16)
    assert statuses(reverse, zeros(), out) == ("proved", "assumed")
    launch_of(reverse)(zeros(), out)
    assert out.tolist() == [7, 6, 5, 4, 3, 2, 1, 0] * 2


def test_an_assumed_barrier_hides_no_race_of_those_who_miss_it():
    def reverse(out):
        s, t = block.shared(8, i32), thread.idx.x
        s[t] = t
        with rt.unsafe("wrong"):
            if t == 0:
                block.sync()
        out[thread.index_1d()] = s[7 - t]

    with pytest.raises(rt.RaceError):
        launch_of(reverse).check(zeros())


def test_unsafe_waives_no_barrier_outside_it():
    def early():
        with rt.unsafe("wrong"):
            if thread.idx.x > 3:
                return
        block.sync()

    with pytest.raises(rt.DivergenceError):
        launch_of(early).check()


def test_an_unsafe_counter_gives_no_tickets():
    def append(count, out):
        with rt.unsafe("wrong"):
            place = atomic.add(count, 0, 1, scope="block")
        out[place] = 1

    with pytest.raises(rt.UnprovedError):
        launch_of(append).check(zeros(), zeros())

import rutile as rt
from rutile import i32, u8
from tests.support import assert_like_python


def test_cdiv_rounds_up_on_both_sides():
    assert [rt.cdiv(a, b) for a, b in [(0, 4), (8, 4), (9, 4), (-9, 4), (9, -4)]] == [0, 2, 3, -2, -2]
    assert rt.cdiv(u8(255), u8(2)) == 128
    assert_like_python(rt.cdiv, i32([-9, 0, 8, 9, 2**31 - 1]), i32([-4, 1, 4]))
    assert_like_python(rt.cdiv, u8([0, 255]), u8([2, 255]))

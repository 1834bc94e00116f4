import struct

from rutile.codegen import abi


def test_argument_offsets_are_those_of_a_c_struct():
    assert abi.argument_offsets(struct.Struct("@Q?0H2sB1s0HhfdQ")) == [0, 8, 10, 12, 13, 14, 16, 24, 32]

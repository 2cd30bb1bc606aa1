"""Instructions mean what the PTX specification says, at the edges above all.

The same cases run on a GPU when there is one, which checks the cases themselves.
"""

import numpy as np
import pytest

from support import emulator, ptx
from support.cuda import CudaError, Driver

ONE, TWO, NAN, MINUS_ZERO = "0f3F800000", "0f40000000", "0f7FC00000", "0f80000000"
TINY = "0f33800000"  # 2^-24, half of the last place of 1
LANES = np.arange(32)


@pytest.fixture(scope="module", params=["emulator", "gpu"])
def driver(request):
    yield emulator.load() if request.param == "emulator" else gpu()
    emulator.load().reset()


def gpu():
    try:
        return Driver("libcuda.so.1")
    except (OSError, AttributeError, CudaError):
        pytest.skip("there is no GPU")


def select(test):
    return f"{test}; selp.b32 %r0, 1, 0, %p0"


# Each leaves its result in %r0 or %d0.
WORDS = {
    "mul.hi.s32 %r0, -2, 3": -1,
    "mul.hi.u32 %r0, -2, 3": 2,
    "mad.lo.s32 %r0, 65536, 65536, 7": 7,
    "div.s32 %r0, -7, 2": -3,
    "rem.s32 %r0, -7, 2": -1,
    "min.u32 %r0, -1, 5": 5,
    "min.s32 %r0, -1, 5": -1,
    "max.relu.s32 %r0, -1, -5": 0,
    "abs.s32 %r0, -2147483648": 1 << 31,
    "shl.b32 %r0, 1, 32": 0,
    "shr.s32 %r0, -8, 40": -1,
    "shr.u32 %r0, -8, 40": 0,
    "shf.l.wrap.b32 %r0, 0x80000000, 1, 33": 3,
    "shf.r.clamp.b32 %r0, 5, 9, 33": 9,
    "bfe.s32 %r0, 0xF0, 4, 4": -1,
    "bfe.u32 %r0, 0xF0000000, 28, 8": 15,
    "bfi.b32 %r0, 0xFF, 0x1000, 4, 4": 0x10F0,
    "prmt.b32 %r0, 0x80332211, 0x44, 0xB402": 0xFF441133,
    "clz.b32 %r0, 0": 32,
    "clz.b64 %r0, 1": 63,
    "popc.b32 %r0, -1": 32,
    "brev.b32 %r0, 1": 1 << 31,
    "add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0": 6,
    "sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0": 4,
    "mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1": -128,
    "mov.b64 %d1, -5; cvt.sat.u32.s64 %r0, %d1": 0,
    "mov.b64 %d1, 0x500000007; mov.b64 {_, %r0}, %d1": 5,
    f"add.rn.f32 %r0, {ONE}, {TINY}": 0x3F800000,
    f"add.rp.f32 %r0, {ONE}, {TINY}": 0x3F800001,
    "fma.rn.f32 %r0, 0f3F800001, 0f3F7FFFFE, 0fBF800000": 0xA8800000,
    f"div.rn.f32 %r0, 0f00800000, {TWO}": 0x00400000,
    f"sqrt.rn.f32 %r0, {TWO}": 0x3FB504F3,
    f"copysign.f32 %r0, {MINUS_ZERO}, {TWO}": 0xC0000000,
    f"min.f32 %r0, {NAN}, {ONE}": 0x3F800000,
    f"min.f32 %r0, 0f00000000, {MINUS_ZERO}": 0x80000000,
    f"max.f32 %r0, {MINUS_ZERO}, 0f00000000": 0,
    "cvt.rni.f32.f32 %r0, 0f40200000": 0x40000000,
    "cvt.rmi.s32.f32 %r0, 0fBF000000": -1,
    "cvt.rzi.s32.f32 %r0, 0f7F800000": 0x7FFFFFFF,
    f"cvt.rzi.s32.f32 %r0, {NAN}": 0,
    "cvt.rzi.s32.f64 %r0, 0d7FF8000000000000": 1 << 31,
    "cvt.rn.f32.s64 %r0, 0x1000001000000001": 0x5D800001,
    "cvt.rz.f32.f64 %r0, 0d7FE0000000000000": 0x7F7FFFFF,
    select(f"max.NaN.f32 %r1, {ONE}, {NAN}; testp.notanumber.f32 %p0, %r1"): 1,
    select(f"setp.ne.f32 %p0, {NAN}, {ONE}"): 0,
    select(f"setp.neu.f32 %p0, {NAN}, {ONE}"): 1,
    select(f"setp.ge.f32 %p0, {MINUS_ZERO}, 0f00000000"): 1,
    select(f"setp.nan.f32 %p0, {ONE}, {NAN}"): 1,
    select("setp.lo.u32 %p0, -1, 1"): 0,
    select("setp.lt.s32 %p0, -1, 1"): 1,
    select("add.s32 %r1, -1, 1; setp.eq.b32 %p0, %r1, 0"): 1,
}
DOUBLE_WORDS = {
    "mul.wide.s32 %d0, -2, 0x40000000": -(1 << 31),
    "mul.wide.u32 %d0, -1, 2": (1 << 33) - 2,
    "mul.hi.u64 %d0, -1, -1": -2,
    "mul.hi.s64 %d0, -1, -1": 0,
    "mov.b32 %r1, -1; cvt.u64.u32 %d0, %r1": (1 << 32) - 1,
    "mov.b32 %r1, -1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2}": (3 << 32) - 1,
    "st.b8 [%data], 255; ld.s8 %d0, [%data]": -1,
    "st.b8 [%data], 255; ld.u8 %d0, [%data]": 255,
    "cvt.f64.f32 %d0, 0f00000001": 0x36A0000000000000,
    "cvt.rzi.s64.f64 %d0, 0d43E0000000000000": (1 << 63) - 1,
    f"cvt.rzi.s64.f32 %d0, {NAN}": 1 << 63,
    "cvt.rn.f64.u64 %d0, -1": 0x43F0000000000000,
}
LANE_WORDS = {
    "shfl.sync.down.b32 %r0, %thread, 4, 31, -1": LANES + 4 * (LANES < 28),
    "shfl.sync.up.b32 %r0, %thread, 1, 0x1800, -1": LANES - (LANES % 8 > 0),
    "shfl.sync.bfly.b32 %r0, %thread, 5, 31, -1": LANES ^ 5,
    "shfl.sync.idx.b32 %r0, %thread, 2, 0x101F, -1": (LANES & 16) + 2,
    "setp.lt.u32 %p0, %thread, 3; vote.sync.ballot.b32 %r0, %p0, -1": 7 + 0 * LANES,
    # Lanes leave the loop one by one, and meet again at the shuffle.
    """mov.b32 %r1, 0;
    again: add.s32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %thread; @%p0 bra again;
    shfl.sync.bfly.b32 %r0, %r1, 31, 31, -1""": 32 - LANES,
}


def test_scalar_instructions(driver):
    wrong = {}
    for cases, bits, register in ((WORDS, 32, "%r0"), (DOUBLE_WORDS, 64, "%d0")):
        for text, expected in cases.items():
            body = f"{text}; st.global.b{bits} [%data], {register};"
            (result,) = ptx.run(driver, body, np.zeros(1, f"uint{bits}"), block=1)
            if int(result) != expected % (1 << bits):
                wrong[text] = hex(result)
    assert not wrong


@pytest.mark.parametrize("text", LANE_WORDS)
def test_warp_instructions(driver, text):
    result = ptx.run(driver, f"{text}; st.global.b32 [%own], %r0;")
    np.testing.assert_array_equal(result, LANE_WORDS[text])


def test_atomics(driver):
    body = """
        red.global.add.u32 [%data], %thread;
        atom.global.max.s32 %r0, [%data+4], %block;
        atom.global.inc.u32 %r0, [%data+8], 99;
        atom.global.cas.b32 %r0, [%data+12], 0, 7;"""
    result = ptx.run(driver, body, np.zeros(4, np.int32), grid=3, block=40)
    assert result.tolist() == [3 * 780, 2, 20, 7]


def test_a_parameter_is_read_through_its_address(driver):
    body = """
        mov.b64 %d0, data;
        ld.param.b32 %r0, [%d0+4];
        st.global.b32 [%data], %r0;"""
    array = driver.upload(np.zeros(1, np.uint32))
    driver.launch(ptx.kernel(driver, body), 1, 1, array)
    assert array.numpy().tolist() == [array.address >> 32]

"""Wraps a few lines of hand-written PTX into a kernel, and runs it."""

import numpy as np

TEMPLATE = """\
.version 8.7
.target sm_90
.address_size 64
.visible .entry probe(.param .u64 data) .maxntid 256 {{
  .reg .pred %p<8>;
  .reg .b16 %h<8>;
  .reg .b32 %r<8>, %thread, %block;
  .reg .b64 %d<8>, %data, %own;
  .shared .align 8 .b8 tile[256];
  ld.param.b64 %data, [data];
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mad.wide.u32 %own, %thread, 4, %data;
  {}
  ret;
}}
"""


def kernel(driver, body):
    """In `body`, %data is the array and %own is this thread's 32-bit word of it."""
    return driver.kernel(TEMPLATE.format(body), "probe")


def run(driver, body, data=None, grid=1, block=32):
    array = driver.upload(np.zeros(block, np.int32) if data is None else data)
    driver.launch(kernel(driver, body), grid, block, array)
    return array.numpy()

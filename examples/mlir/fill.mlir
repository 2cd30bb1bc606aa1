// Stores one int32 in the `count` elements that start at `offset`.
//
// Indices are 64-bit, so the array may have more than 2^31 elements.

!buffer = !stencil.field<?xi32>

func.func @fill(%out: !buffer {stencil.name = "out"},
                %offset: i64 {stencil.name = "offset"},
                %count: i64 {stencil.name = "count"},
                %value: i32 {stencil.name = "value"}) {
  %everywhere = stencil.apply -> i32 {
    stencil.yield %value : i32
  }
  %stop = arith.addi %offset, %count : i64
  stencil.store %everywhere to %out x(%offset, %stop) : !buffer
  return
}

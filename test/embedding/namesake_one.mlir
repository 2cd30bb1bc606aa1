func.func @which() -> i32 {
  %number = arith.constant 1 : i32
  return %number : i32
}

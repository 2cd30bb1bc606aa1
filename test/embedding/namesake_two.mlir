func.func @which() -> i32 {
  %number = arith.constant 2 : i32
  return %number : i32
}

// RUN: stencil-opt %s --check-kernel-legality=has-fma=false --split-input-file --verify-diagnostics

func.func @transcendental(%x: f32) -> f32 {
  // expected-error @below {{'math.sin' is not supported: the target has no exact instruction}}
  %y = math.sin %x : f32
  return %y : f32
}

// -----

func.func @remainder(%x: f64) -> f64 {
  // expected-error @below {{'arith.remf' is not supported}}
  %y = arith.remf %x, %x : f64
  return %y : f64
}

// -----

func.func @fused(%x: f64) -> f64 {
  // expected-error @below {{'math.fma' is not supported}}
  %y = math.fma %x, %x, %x : f64
  return %y : f64
}

// -----

func.func @wide(%x: i128) -> i128 {
  // expected-error @below {{type 'i128' is not supported}}
  %y = arith.divsi %x, %x : i128
  return %y : i128
}

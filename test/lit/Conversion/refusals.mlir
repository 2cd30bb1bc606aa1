// Kernels that have no loops, and why.
// RUN: stencil-opt %s --convert-stencil-to-affine --split-input-file --verify-diagnostics

module {
module @kernels {
  stencil.kernel @too_far order "x" {
  ^bb0(%a: f64):
    %s = stencil.stage in rows from [0, 0, 0] to [1, 0, 0] -> f64 {
      stencil.yield %a : f64
    }
    // expected-error @+1 {{needs its stage from 2 to 2 along x, but that spans 0 to 1}}
    %b = stencil.access %s[2] : f64
  }
}
}

// -----

!f = !stencil.field<?xf64>
module {
module @kernels {
  stencil.kernel @in_place order "x" {
  ^bb0(%f: !f):
    %s = stencil.stage in rows from [0, 0, 0] to [0, 0, 0] -> f64 {
      // expected-error @+1 {{cannot use, in a stage, a field that the kernel writes}}
      %a = stencil.read %f[0] : !f
      stencil.yield %a : f64
    }
    %b = stencil.access %s : f64
    stencil.write %b to %f : !f
  }
}
}

// -----

module {
module @kernels {
  stencil.kernel @captures order "x" {
    %i = stencil.index x
    %s = stencil.stage in rows from [0, 0, 0] to [0, 0, 0] -> i64 {
      // expected-error @+1 {{a number from outside that varies with the point}}
      stencil.yield %i : i64
    }
  }
}
}

// -----

module {
module @kernels {
  stencil.kernel @ragged order "xz" sequential z {
    %i = stencil.index x
    // expected-error @+1 {{needs the same bounds in every column}}
    stencil.sweep %i to %i {
      stencil.yield
    }
  }
}
}

// -----

module {
module @kernels {
  stencil.kernel @staged_sweep order "z" sequential z {
  ^bb0(%a: f64):
    // expected-error @+1 {{cannot stand in a sequential kernel}}
    %s = stencil.stage in rows from [0, 0, 0] to [0, 0, 0] -> f64 {
      stencil.yield %a : f64
    }
  }
}
}

// -----

module {
module @kernels {
  stencil.kernel @no_levels order "x" {
    // expected-error @+1 {{needs a kernel with a sequential axis}}
    %c = stencil.column : !stencil.field<?xf64>
  }
}
}

// -----

module {
module @kernels {
  stencil.kernel @unresolved order "x" {
    // expected-error @+1 {{'stencil.end' op cannot stand in a kernel}}
    %end = stencil.end x
  }
}
}

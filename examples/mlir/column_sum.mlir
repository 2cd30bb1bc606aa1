// Sums a matrix along its second axis: out[i] = sum over j of a[i, j].
//
// The sum adds in index order, and stays in a register until it is stored.

!matrix = !stencil.field<?x?xf64>
!vector = !stencil.field<?xf64>

func.func @column_sum(%out: !vector {stencil.name = "out"},
                      %a: !matrix {stencil.name = "a"}) {
  %values = stencil.load %a : !matrix
  %sums = stencil.reduce sum %values along y : f64
  stencil.store %sums to %out : !vector
  return
}

-- Kernels that autoschedule must cope with, each with the number of launches that it should give them.
return {
  {name = "a triangular product", launches = 1, text = [[
kernel f(A: f32[37, 37], B: f32[37, 300], out C: f32[37, 300]):
  for i in 37, j in 300:
    C[i, j] = 0
    for k in i + 1:
      C[i, j] += A[i, k] * B[k, j]
]]},
  {name = "a triangle of elements", launches = 1, text = [[
kernel f(inout A: f32[300, 300]):
  for i in 300, j in i..300:
    A[i, j] = A[i, j] * 2
]]},
  {name = "a tetrahedron", launches = 1, text = [[
kernel f(inout A: f32[19, 19, 19]):
  for i in 19, j in i + 1, k in j..i + 1:
    A[i, j, k] = A[i, j, k] * 2
]]},
  {name = "a scan down columns", launches = 1, text = [[
kernel f(inout A: f32[9, 300]):
  for i in 1..9, j in 300:
    A[i, j] = A[i - 1, j] + A[i, j]
]]},
  {name = "sums of columns", launches = 2, text = [[
kernel f(A: f32[9, 300], out Y: f32[300]):
  for c in 300:
    Y[c] = 0
  for i in 9, j in 300:
    Y[j] += A[i, j]
]]},
  {name = "a product with k outermost", launches = 1, text = [[
kernel f(A: f32[40, 7], B: f32[7, 50], inout C: f32[40, 50]):
  for k in 7, i in 40, j in 50:
    C[i, j] += A[i, k] * B[k, j]
]]},
  {name = "column-major loops", launches = 1, text = [[
kernel f(X: f32[50, 70], out Y: f32[50, 70]):
  for j in 70, i in 50:
    Y[i, j] = X[i, j] + 1
]]},
  {name = "two nests in a time loop", launches = 2, text = [[
kernel f(inout A: f32[20, 40]):
  buffer B: f32[20, 40]
  for t in 3:
    for i in 1..19, j in 1..39:
      B[i, j] = A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1]
    for m in 1..19, n in 1..39:
      A[m, n] = B[m, n]
]]},
  {name = "an elimination", launches = 2, text = [[
kernel f(inout A: i32[40, 40]):
  for k in 39:
    for r in k + 1..40:
      A[r, k] = A[r, k] * A[k, k]
    for i in k + 1..40, j in k + 1..40:
      A[i, j] = A[i, j] - A[i, k] * A[k, j]
]]},
  {name = "scalars between nests", launches = 4, text = [[
kernel f(X: f32[70, 90], a: f32, out Y: f32[70, 90]):
  buffer top: f32
  top = -inf
  for i in 70, j in 90:
    top max= X[i, j]
  top = top * a
  for m in 70, n in 90:
    Y[m, n] = X[m, n] - top
]]},
  {name = "a recurrence", launches = 1, text = [[
kernel f(inout A: i32[50]):
  for i in 1..50:
    A[i] = A[i - 1] * 3 + A[i]
]]},
  {name = "a wavefront", launches = 1, text = [[
kernel f(inout A: i32[40, 44]):
  for i in 1..40, j in 1..44:
    A[i, j] = A[i - 1, j] + A[i, j - 1]
]]},
  {name = "extents of one", launches = 1, text = [[
kernel f(X: f32[1, 3, 1], out Y: f32[1, 3, 1]):
  for i in 1, j in 3, k in 1:
    Y[i, j, k] = X[i, j, k]
]]},
  {name = "six short loops", launches = 1, text = [[
kernel f(X: f32[3, 4, 5, 3, 2, 3], out Y: f32[3, 4, 5, 3, 2, 3]):
  for a in 3, b in 4, c in 5, d in 3, e in 2, g in 3:
    Y[a, b, c, d, e, g] = X[a, b, c, d, e, 2 - g]
]]},
  {name = "conditions", launches = 2, text = [[
kernel f(X: f32[5, 300], inout Y: f32[5, 300]):
  for t in 5:
    if t % 2 == 0:
      for i in 300:
        Y[t, i] = Y[0, i] + X[t, i]
    else:
      for j in 299:
        Y[t, j] = Y[t - 1, j + 1]
]]},
  {name = "a private buffer", launches = 1, text = [[
kernel f(X: f32[5, 300], out Y: f32[5, 300]):
  for i in 5:
    buffer T: f32[300]
    for a in 300:
      T[a] = X[i, a] * 2
    for b in 300:
      Y[i, b] = T[299 - b]
]]},
  {name = "a private buffer too large for a block", launches = 2, text = [[
kernel f(X: f32[2, 70000], out Y: f32[2, 70000]):
  for i in 2:
    buffer T: f32[70000]
    for a in 70000:
      T[a] = X[i, a] * 2
    for b in 70000:
      Y[i, b] = T[69999 - b]
]]},
  {name = "a scatter with overlaps", launches = 1, text = [[
kernel f(X: f32[300], W: f32[5], inout Y: f32[304]):
  for i in 300, k in 5:
    Y[i + k] += X[i] * W[k]
]]},
  {name = "a short sum", launches = 1, text = [[
kernel f(X: i8[48], inout S: i8):
  for i in 48:
    S += X[i]
]]},
  {name = "a long product", launches = 1, text = [[
kernel f(X: i16[5000], inout S: i16):
  for i in 5000:
    S *= X[i]
]]},
}

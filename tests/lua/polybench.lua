-- The computations of the PolyBench suite that differ in kind, written in the kernel language with square arrays. Each
-- keeps the suite's order of loops, which was chosen for one core, and has a size N that would keep a GPU busy.
return {
  {name = "gemm", N = 2000, text = [[
kernel gemm(alpha: f32, beta: f32, A: f32[N, N], B: f32[N, N], inout C: f32[N, N]):
  for i in N:
    for j in N: C[i, j] *= beta
    for k in N, l in N: C[i, l] += alpha * A[i, k] * B[k, l]
]]},
  {name = "two_mm", N = 2000, text = [[
kernel two_mm(alpha: f32, beta: f32, A: f32[N, N], B: f32[N, N], C: f32[N, N], inout D: f32[N, N]):
  buffer T: f32[N, N]
  for i in N, j in N:
    T[i, j] = 0
    for k in N: T[i, j] += alpha * A[i, k] * B[k, j]
  for m in N, n in N:
    D[m, n] *= beta
    for l in N: D[m, n] += T[m, l] * C[l, n]
]]},
  {name = "three_mm", N = 2000, text = [[
kernel three_mm(A: f32[N, N], B: f32[N, N], C: f32[N, N], D: f32[N, N], out G: f32[N, N]):
  buffer E: f32[N, N]
  buffer F: f32[N, N]
  for i in N, j in N:
    E[i, j] = 0
    for k in N: E[i, j] += A[i, k] * B[k, j]
  for l in N, m in N:
    F[l, m] = 0
    for n in N: F[l, m] += C[l, n] * D[n, m]
  for p in N, q in N:
    G[p, q] = 0
    for r in N: G[p, q] += E[p, r] * F[r, q]
]]},
  {name = "atax", N = 8000, text = [[
kernel atax(A: f32[N, N], x: f32[N], out y: f32[N]):
  buffer t: f32[N]
  for z in N: y[z] = 0
  for i in N:
    t[i] = 0
    for j in N: t[i] += A[i, j] * x[j]
    for k in N: y[k] += A[i, k] * t[i]
]]},
  {name = "bicg", N = 8000, text = [[
kernel bicg(A: f32[N, N], p: f32[N], r: f32[N], out s: f32[N], out q: f32[N]):
  for z in N: s[z] = 0
  for i in N:
    q[i] = 0
    for j in N:
      s[j] += r[i] * A[i, j]
      q[i] += A[i, j] * p[j]
]]},
  {name = "mvt", N = 8000, text = [[
kernel mvt(A: f32[N, N], y1: f32[N], y2: f32[N], inout x1: f32[N], inout x2: f32[N]):
  for i in N, j in N: x1[i] += A[i, j] * y1[j]
  for k in N, l in N: x2[k] += A[l, k] * y2[l]
]]},
  {name = "gesummv", N = 8000, text = [[
kernel gesummv(alpha: f32, beta: f32, A: f32[N, N], B: f32[N, N], x: f32[N], out y: f32[N]):
  buffer t: f32[N]
  for i in N:
    t[i] = 0
    y[i] = 0
    for j in N:
      t[i] += A[i, j] * x[j]
      y[i] += B[i, j] * x[j]
    y[i] = alpha * t[i] + beta * y[i]
]]},
  {name = "gemver", N = 8000, text = [[
kernel gemver(alpha: f32, beta: f32, u: f32[2, N], v: f32[2, N], y: f32[N], z: f32[N], inout A: f32[N, N],
              inout x: f32[N], inout w: f32[N]):
  for i in N, j in N: A[i, j] = A[i, j] + u[0, i] * v[0, j] + u[1, i] * v[1, j]
  for k in N, l in N: x[k] += beta * A[l, k] * y[l]
  for m in N: x[m] += z[m]
  for p in N, q in N: w[p] += alpha * A[p, q] * x[q]
]]},
  {name = "syrk", N = 2000, text = [[
kernel syrk(alpha: f32, beta: f32, A: f32[N, N], inout C: f32[N, N]):
  for i in N:
    for j in i + 1: C[i, j] *= beta
    for k in N, l in i + 1: C[i, l] += alpha * A[i, k] * A[l, k]
]]},
  {name = "syr2k", N = 2000, text = [[
kernel syr2k(alpha: f32, beta: f32, A: f32[N, N], B: f32[N, N], inout C: f32[N, N]):
  for i in N:
    for j in i + 1: C[i, j] *= beta
    for k in N, l in i + 1: C[i, l] += A[l, k] * alpha * B[i, k] + B[l, k] * alpha * A[i, k]
]]},
  {name = "trmm", N = 2000, text = [[
kernel trmm(alpha: f32, A: f32[N, N], inout B: f32[N, N]):
  for i in N, j in N:
    for k in i + 1..N: B[i, j] += A[k, i] * B[k, j]
    B[i, j] *= alpha
]]},
  {name = "symm", N = 2000, text = [[
kernel symm(alpha: f32, beta: f32, A: f32[N, N], B: f32[N, N], inout C: f32[N, N]):
  buffer t: f32
  for i in N, j in N:
    t = 0
    for k in i:
      C[k, j] += alpha * B[i, j] * A[i, k]
      t += B[k, j] * A[i, k]
    C[i, j] = beta * C[i, j] + alpha * B[i, j] * A[i, i] + alpha * t
]]},
  {name = "doitgen", N = 256, text = [[
kernel doitgen(C: f32[N, N], inout A: f32[N, N, N]):
  buffer sum: f32[N]
  for r in N, q in N:
    for p in N:
      sum[p] = 0
      for s in N: sum[p] += A[r, q, s] * C[s, p]
    for o in N: A[r, q, o] = sum[o]
]]},
  {name = "covariance", N = 2000, text = [[
kernel covariance(inout X: f32[N, N], out C: f32[N, N]):
  buffer mean: f32[N]
  for j in N:
    mean[j] = 0
    for i in N: mean[j] += X[i, j]
    mean[j] = mean[j] / N
  for a in N, b in N: X[a, b] -= mean[b]
  for p in N, q in p..N:
    C[p, q] = 0
    for k in N: C[p, q] += X[k, p] * X[k, q]
    C[p, q] = C[p, q] / (N - 1)
    C[q, p] = C[p, q]
]]},
  {name = "cholesky", N = 512, text = [[
kernel cholesky(inout A: f32[N, N]):
  for i in N:
    for j in i:
      for k in j: A[i, j] -= A[i, k] * A[j, k]
      A[i, j] = A[i, j] / A[j, j]
    for l in i: A[i, i] -= A[i, l] * A[i, l]
    A[i, i] = sqrt(A[i, i])
]]},
  {name = "lu", N = 512, text = [[
kernel lu(inout A: f32[N, N]):
  for i in N:
    for j in i:
      for k in j: A[i, j] -= A[i, k] * A[k, j]
      A[i, j] = A[i, j] / A[j, j]
    for l in i..N, m in i: A[i, l] -= A[i, m] * A[m, l]
]]},
  {name = "trisolv", N = 2000, text = [[
kernel trisolv(L: f32[N, N], b: f32[N], out x: f32[N]):
  for i in N:
    x[i] = b[i]
    for j in i: x[i] -= L[i, j] * x[j]
    x[i] = x[i] / L[i, i]
]]},
  {name = "gramschmidt", N = 1000, text = [[
kernel gramschmidt(inout A: f32[N, N], inout R: f32[N, N], out Q: f32[N, N]):
  buffer norm: f32
  for k in N:
    norm = 0
    for i in N: norm += A[i, k] * A[i, k]
    R[k, k] = sqrt(norm)
    for l in N: Q[l, k] = A[l, k] / R[k, k]
    for j in k + 1..N:
      R[k, j] = 0
      for m in N: R[k, j] += Q[m, k] * A[m, j]
      for n in N: A[n, j] -= Q[n, k] * R[k, j]
]]},
  {name = "floyd_warshall", N = 512, text = [[
kernel floyd_warshall(inout P: i32[N, N]):
  for k in N, i in N, j in N: P[i, j] = min(P[i, j], P[i, k] + P[k, j])
]]},
  {name = "jacobi_2d", N = 4000, text = [[
kernel jacobi_2d(inout A: f32[N, N], inout B: f32[N, N]):
  for t in 4:
    for i in 1..N - 1, j in 1..N - 1: B[i, j] = 0.2 * (A[i, j] + A[i, j - 1] + A[i, j + 1] + A[i + 1, j] + A[i - 1, j])
    for k in 1..N - 1, l in 1..N - 1: A[k, l] = 0.2 * (B[k, l] + B[k, l - 1] + B[k, l + 1] + B[k + 1, l] + B[k - 1, l])
]]},
  {name = "seidel_2d", N = 1000, text = [[
kernel seidel_2d(inout A: f32[N, N]):
  for t in 4, i in 1..N - 1, j in 1..N - 1:
    A[i, j] = (A[i - 1, j - 1] + A[i - 1, j] + A[i - 1, j + 1] + A[i, j - 1] + A[i, j] + A[i, j + 1]
               + A[i + 1, j - 1] + A[i + 1, j] + A[i + 1, j + 1]) / 9
]]},
  {name = "fdtd_2d", N = 4000, text = [[
kernel fdtd_2d(F: f32[4], inout ex: f32[N, N], inout ey: f32[N, N], inout hz: f32[N, N]):
  for t in 4:
    for a in N: ey[0, a] = F[t]
    for i in 1..N, j in N: ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
    for k in N, l in 1..N: ex[k, l] -= 0.5 * (hz[k, l] - hz[k, l - 1])
    for m in N - 1, n in N - 1: hz[m, n] -= 0.7 * (ex[m, n + 1] - ex[m, n] + ey[m + 1, n] - ey[m, n])
]]},
}

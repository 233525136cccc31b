-- The kernels that `use` loads.

---@class LibraryKernel
---@field name string
---@field summary string one line
---@field sizes table<string, integer> the defaults
---@field options? table<string, any[]> the values that each option may have; the first is the default
---@field text string|fun(settings: table): string a function is given the sizes and options together

---@type LibraryKernel[]
return {
  {
    name = "matmul",
    summary = "C = A B, accumulated in f32, or in i32 for i8",
    sizes = {M = 1024, N = 1024, K = 1024},
    options = {type = {"f32", "f16", "bf16", "i8"}},
    text = function(settings)
      return ([[
kernel matmul(A: %s[M, K], B: %s[K, N], out C: %s[M, N]):
  for i in M:
    for j in N:
      C[i, j] = 0
      for k in K:
        C[i, j] += A[i, k] * B[k, j]
]]):format(settings.type, settings.type, settings.type == "i8" and "i32" or "f32")
    end,
  },
}

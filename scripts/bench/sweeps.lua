-- The spaces that the GPU report tunes. The first value of each list gives the shipped schedule.
local F32 = {BM = {128, 64, 256}, BN = {128, 64}, BK = {8, 16}, TM = {8, 4, 16}, TN = {8, 4}}
local F16 = {
  tile = {{128, 128, 32}, {128, 256, 32}, {256, 128, 32}, {128, 128, 64}, {128, 64, 32}},
  warps = {{2, 2}, {2, 4}, {4, 2}},
  stages = {4, 3},
}

return {
  {sizes = {M = 4096, N = 2048, K = 1024}, schedule = schedule_matmul, space = F32},
  {sizes = {M = 4096, N = 4096, K = 4096}, schedule = schedule_matmul, space = F32},
  {sizes = {M = 1024, N = 1024, K = 1024}, schedule = schedule_matmul, space = F32},
  {sizes = {M = 4096, N = 4096, K = 4096, type = "f16"}, schedule = tensor_matmul, space = F16},
}

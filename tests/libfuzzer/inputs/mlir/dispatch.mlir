// {sizes={n=4}}
util.global private mutable @g = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @f() {
  %n = hal.interface.constant.load[0] : index
  %b = hal.interface.binding.subspan set(0) binding(0) : !flow.dispatch.tensor<writeonly:tensor<?xf32>>{%n}
  %x = hal.interface.workgroup.id[0] : index
  %o = affine.apply affine_map<()[s0] -> (s0 * 2)>()[%x]
  %g = util.global.load @g : tensor<2xf32>
  %s = arith.addf %g, %g : tensor<2xf32>
  util.global.store %s, @g : tensor<2xf32>
  flow.dispatch.tensor.store %s, %b, offsets = [%o], sizes = [2], strides = [1] : tensor<2xf32> -> !flow.dispatch.tensor<writeonly:tensor<?xf32>>{%n}
  return
}
